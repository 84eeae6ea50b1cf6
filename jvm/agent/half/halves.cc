#include "jvm/agent/half/halves.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "jvm/agent/half/allocations.h"
#include "jvm/agent/half/class_traits.h"
#include "jvm/agent/half/learning.h"
#include "jvm/agent/half/unchecked_classes.h"
#include "jvm/agent/reporting/java_calls.h"
#include "jvm/boundary/boundary.h"
#include "jvm/jdk/classes.h"
#include "jvm/jdk/foreign.h"
#include "jvm/jdk/introspection.h"
#include "jvm/jdk/raw_access.h"
#include "libcheri-jni/policy/profile.h"

namespace cheri_jni::agent {
namespace {

constexpr int kMostLoadingFrames = 32;
constexpr std::size_t kMostPackages = 16;

std::atomic<bool> has_any_raw_access = false;

// Turns Java's exception into one that says what failed.
template <typename Action>
auto in_java(JNIEnv* env, const Action& action) {
  const ExceptionSetAside aside(env);
  const LocalFrame frame(env, 4 * kMostLoadingFrames);
  try {
    boundary::prepare(env);
    return action();
  } catch (const JavaThrew&) {
    throw SetupError(text("cannot set up the checks on a Java half: ", describe_exception(env, take_exception(env))));
  }
}

// Whether to rewrite a class of this group.
bool needs_checks(JNIEnv* env, ClassGroup& group, const ClassOutline& outline, unsigned traits,
                  std::string_view class_file) {
  if ((group.traits & kHasRawAccess) == 0) {
    return false;
  }
  const Configuration& configuration = *group.half->domain().configuration;
  if (group.proves_to_be_half(env)) {
    if ((group.traits & kDeclaresNatives) != 0 && configuration.sandboxes_every_library()) {
      group.half->expect_sandbox();
    }
    return (traits & (kHasRawAccess | kHasReflection)) != 0;
  }
  if ((traits & kUsesAddresses) != 0 && (configuration.is_learning() || !jdk::has_only_known_segments(class_file))) {
    note_unchecked_class(group.half, outline);
  }
  if (configuration.is_learning()) {
    group.half->watch();
    return (traits & (kHasRawAccess | kHasReflection)) != 0;
  }
  return (traits & kHasRawAccess) != 0 && group.is_unreadable;
}

std::string rewrite(JNIEnv* env, const ClassOrigin& origin, const ClassOutline& outline, unsigned traits,
                    std::string_view class_file) {
  const bool is_raw = (traits & kHasRawAccess) != 0;
  std::shared_ptr<ClassGroup> group = is_raw ? group_of_generator(env, origin) : nullptr;
  if (group == nullptr) {
    group = group_of(env, origin, traits != kHasReflection);
  }
  if (group == nullptr) {
    return "";
  }
  group->traits |= traits;
  if (is_raw) {
    has_any_raw_access = true;
  }
  const bool has_segments = is_raw && jdk::mentions_foreign_api(class_file);
  if (has_segments && !group->is_half()) {
    group->looks_up_symbols(env);
  }
  if (!needs_checks(env, *group, outline, traits, class_file)) {
    return has_segments ? jdk::add_raw_checks(env, class_file, jdk::kNoHalf) : "";
  }
  if ((group->traits & kUsesAddresses) != 0 && group->half->domain().configuration->has_library_patterns()) {
    direct_allocations();
  }
  return jdk::add_raw_checks(env, class_file, group->half->add_class(env, package_of(outline.name)));
}

// The class that calls System.load may be a helper that serves many libraries. Then it is the helper's caller.
Halves halves_of_callers(JNIEnv* env) {
  std::shared_ptr<ClassGroup> requester;
  for (jmethodID caller : jdk::callers(kMostLoadingFrames)) {
    const std::shared_ptr<ClassGroup> group = group_of(env, jdk::declaring_class(caller), true);
    if (group == nullptr || group == requester) {
      continue;
    }
    if (requester != nullptr) {
      return !group->is_named && group->is_half() && group->half->sandbox() == nullptr ? Halves{group} : Halves();
    }
    if (group->is_half()) {
      return {group};
    }
    requester = group;
  }
  return {};
}

// A pool that is another sandbox's stays so. A half with no pool may yet load a class that needs one.
JavaHalf::Region region_for(JNIEnv* env, const Halves& halves) {
  for (const std::shared_ptr<ClassGroup>& group : halves) {
    if (JavaHalf::Region own = group->half->existing_region(); own != nullptr && group->half->sandbox() == nullptr) {
      return own;
    }
  }
  return new_region(env, std::ranges::any_of(halves, [](const auto& group) { return group->half->has_classes(); }));
}

// Without the hooks, the API is refused every sandboxed library.
std::string hook_linker(JNIEnv* env, const std::string& name, std::string_view class_file) noexcept {
  try {
    return jdk::phase() != JVMTI_PHASE_LIVE
               ? ""
               : in_java(env, [&] { return jdk::add_linker_hooks(env, name, class_file); });
  } catch (...) {
    log_line(printable(text("cannot sandbox the foreign-function API on this JDK: ", current_fault().what())));
    return "";
  }
}

// Null if there are only the JDK's classes.
std::shared_ptr<ClassGroup> group_of_caller(JNIEnv* env) {
  for (jmethodID caller : jdk::callers(kMostLoadingFrames)) {
    if (std::shared_ptr<ClassGroup> group = group_of(env, jdk::declaring_class(caller), true)) {
      return group;
    }
  }
  return nullptr;
}

int number_of(const std::shared_ptr<ClassGroup>& group) {
  return group != nullptr && group->half->has_classes() ? group->half->number() : jdk::kNoHalf;
}

}  // namespace

std::string add_checks(JNIEnv* env, const ClassOrigin& origin, std::string_view class_file) noexcept {
  if (origin.loader == nullptr && jdk::needs_linker_hooks(origin.name)) {
    return hook_linker(env, origin.name, class_file);
  }
  unsigned traits = 0;
  ClassOutline outline;
  try {
    const std::shared_ptr<Configuration> configuration = domain_of_loader(env, origin.loader)->configuration;
    // The foreign-function API opens a .sandbox file without any pattern.
    if (!(configuration->has_library_patterns() || jdk::mentions_foreign_api(class_file)) ||
        (origin.loader == nullptr && !half_named_for(env, origin)) || jdk::relays_allocations(origin.name)) {
      return "";
    }
    outline = read_outline(class_file);
    traits = traits_of(outline, class_file);
    if (configuration->is_learning()) {
      note_references(outline);
    }
    if (traits == 0 || (traits == kHasReflection && !has_any_raw_access)) {
      return "";
    }
    return in_java(
        env, [&] { return rewrite(env, {outline.name, origin.loader, origin.domain}, outline, traits, class_file); });
  } catch (...) {
    // A file that cannot be read at all is about to be refused by the JVM too.
    const bool is_refused = (traits & kHasRawAccess) != 0;
    if (traits != 0 && jdk::phase() == JVMTI_PHASE_LIVE) {
      log_line(printable(text("cannot check the raw memory accesses of ", outline.name,
                              is_refused ? ", so it will not load: " : ": ", current_fault().what())));
    }
    return is_refused ? "refused" : "";
  }
}

Halves halves_of_library(JNIEnv* env, jobject loader, const std::set<std::string>& classes, bool may_claim_profile) {
  return in_java(env, [&] {
    const Halves callers = halves_of_callers(env);
    Halves halves = !callers.empty() && callers.front()->is_named ? callers : Halves();
    // One class stands for its package. Loading it does not initialise it.
    std::set<std::string> packages;
    for (std::string name : classes) {
      const std::string package = package_of(name);
      if (packages.size() >= kMostPackages || packages.contains(package) ||
          (!may_claim_profile && profile_of_class(name))) {
        continue;
      }
      std::ranges::replace(name, '/', '.');
      try {
        const LocalReference type = jdk::load_class_early(env, loader, name);
        if (!type) {
          continue;
        }
        const auto group = group_of(env, type.as_class(), false);
        if (group != nullptr && group->is_half() && std::ranges::find(halves, group) == halves.end()) {
          halves.push_back(group);
        }
        packages.insert(package);
      } catch (const JavaThrew&) {
        env->ExceptionClear();  // Libraries keep functions for classes that are gone.
      }
    }
    return halves.empty() ? callers : halves;
  });
}

bool share_addresses(const Halves& one, const Halves& other) {
  return std::ranges::any_of(one, [&](const std::shared_ptr<ClassGroup>& group) {
    return (group->traits & kUsesAddresses) != 0 && std::ranges::find(other, group) != other.end();
  });
}

void attach_halves(JNIEnv* env, jobject loader, Halves halves, SandboxBase& sandbox) {
  in_java(env, [&] {
    std::erase_if(halves, [&](const auto& group) { return &group->half->domain() != &sandbox.domain; });
    if (!sandbox.policy().java_half.empty()) {
      halves.insert(halves.begin(), named_group(env, sandbox.name, loader));
    }
    const std::shared_ptr<Code> code = sandbox.code.get();
    if (code->region == nullptr) {
      code->region = region_for(env, halves);
    }
    for (const std::shared_ptr<ClassGroup>& group : halves) {
      group->half->attach(env, sandbox, code->region);
    }
    if (!halves.empty()) {
      note_sandboxed_half(halves.front());
    }
  });
}

void attach_half_of(JNIEnv* env, jmethodID method, SandboxBase& sandbox) {
  if (const JavaHalf::Region region = sandbox.code.get()->region) {
    in_java(env, [&] {
      const std::shared_ptr<ClassGroup> group = group_of(env, jdk::declaring_class(method), true);
      if (group != nullptr && &group->half->domain() == &sandbox.domain) {
        group->traits |= kDeclaresNatives;
        group->half->attach(env, sandbox, region);
      }
    });
  }
}

int calling_half(JNIEnv* env) {
  return in_java(env, [&] { return number_of(group_of_caller(env)); });
}

bool caller_looks_up_symbols(JNIEnv* env) {
  return in_java(env, [&] {
    const std::shared_ptr<ClassGroup> group = jdk::has_foreign_api() ? group_of_caller(env) : nullptr;
    return group != nullptr && !group->is_named && (group->traits & kLooksUpSymbols) != 0;
  });
}

int attach_calling_half(JNIEnv* env, SandboxBase& sandbox) {
  return in_java(env, [&] {
    const std::shared_ptr<ClassGroup> group = group_of_caller(env);
    if (group == nullptr || !group->is_half() || &group->half->domain() != &sandbox.domain) {
      return jdk::kNoHalf;
    }
    if (const JavaHalf::Region region = sandbox.code.get()->region) {
      group->half->attach(env, sandbox, region);
    }
    return number_of(group);
  });
}

bool is_in_half_of(JNIEnv* env, jmethodID method, const SandboxBase& sandbox) {
  return in_java(env, [&] {
    const std::shared_ptr<ClassGroup> group = group_of(env, jdk::declaring_class(method), false);
    return group != nullptr && group->half->sandbox() == &sandbox;
  });
}

bool is_outside_jdk(JNIEnv* env, jclass type) {
  return in_java(env, [&] { return group_of(env, type, true) != nullptr; });
}

bool uses_addresses_unchecked(JNIEnv* env, jclass type, const SandboxBase& sandbox) {
  return in_java(env, [&] {
    const std::shared_ptr<ClassGroup> group = group_of(env, type, true);
    if (group == nullptr || JavaHalf::numbered(group->half->number())->sandbox() == &sandbox) {
      return false;
    }
    if ((group->traits & kUsesAddresses) == 0 && !group->is_scanned_for_addresses) {
      group->may_use_addresses = jdk::source_has_trait(env, jdk::domain_of(env, type).get(), kUsesAddresses) == true;
      group->is_scanned_for_addresses = true;
    }
    return (group->traits & kUsesAddresses) != 0 || group->may_use_addresses;
  });
}

void leave_halves_unconfined(JNIEnv* env) {
  in_java(env, [&] {
    for (const std::shared_ptr<ClassGroup>& group : halves_of_callers(env)) {
      group->half->leave_unconfined(env);
    }
  });
}

}  // namespace cheri_jni::agent
