#include "jvm/boundary/call/library.h"

#include "jvm/boundary/entry/context.h"
#include "jvm/jdk/jni_support.h"

namespace cheri_jni::boundary {
namespace {

std::mutex all_libraries_mutex;
[[clang::no_destroy]] std::vector<CheckedLibrary*> all_libraries;

Symbols find_symbols(Instance& instance) {
  const std::optional<Word> environment = instance.find_data("cheri_jni_environment");
  const std::optional<Word> machine = instance.find_data("cheri_jni_virtual_machine");
  if (!environment || !machine) {
    fail(Reason::kUnavailable, "the sandbox class was linked without the JNI tables");
  }
  return {*environment, *machine, instance.find_function("JNI_OnLoad", "ill")};
}

const char* describe(ToleratedUse use) {
  switch (use) {
    case ToleratedUse::kUncheckedException:
      return "calls JNI after a Java method without checking for an exception";
    case ToleratedUse::kCallWhilePending:
      return "calls JNI while an exception is pending";
    case ToleratedUse::kCallWhileCritical:
      return "calls JNI inside a critical section";
    case ToleratedUse::kLongCritical:
      return "keeps a critical section open for more than 16 ms";
    case ToleratedUse::kCriticalAtReturn:
      return "returns with a critical section open";
    case ToleratedUse::kUnplannedLocals:
      return "makes more local references than it ensured capacity for";
    case ToleratedUse::kNonBoolean:
      return "passes a jboolean that is neither 0 nor 1";
    case ToleratedUse::kUnmatchedPop:
      return "pops a local frame that it did not push";
    case ToleratedUse::kFinalWrite:
      return "writes a final field";
    case ToleratedUse::kWrongType:
      return "uses a method, field or array through the function for another type";
    case ToleratedUse::kWrongClass:
      return "uses a member with a class argument that is not the member's class";
    case ToleratedUse::kEndedLocalDeleted:
      return "deletes a local reference that has ended, or is not this call's";
  }
  return "";
}

template <typename Action>
void with_origin_of(JNIEnv* env, jclass given, const Action& action) {
  const JavaClass& type = JavaClass::of(env, given);
  try {
    action(type);
  } catch (const JavaThrew&) {
    fail(Reason::kUnavailable, "cannot tell which jar ", type.name(), " came from");
  }
}

}  // namespace

std::unique_ptr<Library> Library::create(const SandboxClass& code, Authority& authority, Delegate& delegate) {
  return std::make_unique<CheckedLibrary>(code, authority, delegate);
}

CheckedLibrary::CheckedLibrary(const SandboxClass& code, Authority& authority, Delegate& agent)
    : policy(authority.policy()), delegate(agent), access(code, authority, agent), names(code), code_(code) {
  const std::lock_guard lock(all_libraries_mutex);
  all_libraries.push_back(this);
}

CheckedLibrary::~CheckedLibrary() {
  const std::lock_guard lock(all_libraries_mutex);
  std::erase(all_libraries, this);
}

void CheckedLibrary::for_each(const std::function<void(CheckedLibrary&)>& action) {
  const std::lock_guard lock(all_libraries_mutex);
  for (CheckedLibrary* library : all_libraries) {
    action(*library);
  }
}

void CheckedLibrary::add_owner_class(JNIEnv* env, jclass home) {
  with_origin_of(env, home, [&](const JavaClass& type) { access.add_owner_class(env, type); });
}

void CheckedLibrary::require_may_bind(JNIEnv* env, jclass declaring) {
  with_origin_of(env, declaring, [&](const JavaClass& type) { access.require_exporting(env, type); });
}

std::unique_ptr<JniContext> CheckedLibrary::create_context(Instance& instance) {
  return std::make_unique<CheckedContext>(*this, instance);
}

Symbols CheckedLibrary::symbols_of(Instance& instance) {
  if (!code_.has_stable_symbols()) {
    return find_symbols(instance);
  }
  std::call_once(has_stable_symbols_, [&] { stable_symbols_ = find_symbols(instance); });
  return stable_symbols_;
}

void CheckedLibrary::note(ToleratedUse use) {
  const std::uint32_t bit = 1U << static_cast<unsigned>(use);
  if (policy.log_sloppy_jni && (noted_.fetch_or(bit) & bit) == 0) {
    log_line(text("sandbox \"", policy.name, "\" ", describe(use), ". That breaks JNI's rules, and is tolerated."));
  }
}

void CheckedLibrary::explain(std::string_view what_it_did) {
  if (explained_.admit(policy.name, std::string(what_it_did)) == LogBudget::Verdict::kLog) {
    log_line(text("sandbox \"", printable(policy.name), "\" ", what_it_did));
  }
}

}  // namespace cheri_jni::boundary
