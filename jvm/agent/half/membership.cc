#include "jvm/agent/half/membership.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "jvm/agent/half/class_traits.h"
#include "jvm/jdk/classes.h"
#include "jvm/jdk/direct_memory.h"
#include "jvm/jdk/introspection.h"
#include "jvm/jdk/raw_access.h"
#include "libcheri-jni/policy/profile.h"

namespace cheri_jni::agent {
namespace {

constexpr int kMostGeneratorFrames = 24;

// A group, as one loader's classes know it.
struct Entry {
  GlobalReference loader;  // Weak. None for the boot loader.
  std::string first_class;
  std::shared_ptr<ClassGroup> group;
};

// No Java code runs under this lock.
std::mutex entries_mutex;
[[clang::no_destroy]] std::multimap<std::string, std::shared_ptr<Entry>> entries;  // By key.

bool is_gone(JNIEnv* env, const Entry& entry) { return entry.loader && entry.loader.is_collected(env); }

std::shared_ptr<ClassGroup> find_entry(JNIEnv* env, const std::string& key, jobject loader) {
  for (auto [each, end] = entries.equal_range(key); each != end; ++each) {
    if (!is_gone(env, *each->second) && env->IsSameObject(each->second->loader.get(), loader)) {
      return each->second->group;
    }
  }
  return nullptr;
}

// Gives `group`, unless another thread was first.
std::shared_ptr<ClassGroup> add_entry(JNIEnv* env, const std::string& key, const ClassOrigin& origin,
                                      const std::shared_ptr<ClassGroup>& group) {
  GlobalReference loader =
      origin.loader == nullptr ? GlobalReference() : GlobalReference(env, origin.loader, Strength::kWeak);
  forget_unloaded_halves(env);
  const std::lock_guard lock(entries_mutex);
  if (std::shared_ptr<ClassGroup> known = find_entry(env, key, origin.loader)) {
    return known;
  }
  entries.emplace(key, std::make_shared<Entry>(std::move(loader), origin.name, group));
  return group;
}

// A named half may be spread over a loader and its ancestors. A loader with a copy of its own has a half of its own.
std::shared_ptr<ClassGroup> group_of_relative(JNIEnv* env, const std::string& key, const ClassOrigin& origin) {
  std::vector<std::shared_ptr<Entry>> others;
  {
    const std::lock_guard lock(entries_mutex);
    for (auto [each, end] = entries.equal_range(key); each != end; ++each) {
      others.push_back(each->second);
    }
  }
  const std::shared_ptr<Domain> domain = domain_of_loader(env, origin.loader);
  for (const std::shared_ptr<Entry>& other : others) {
    const LocalReference loader(env, env->NewLocalRef(other->loader.get()));
    if (!is_gone(env, *other) && &other->group->half->domain() == domain.get() &&
        (jdk::inherits_class(env, origin.loader, loader.get(), other->first_class) ||
         jdk::inherits_class(env, loader.get(), origin.loader, origin.name))) {
      return other->group;
    }
  }
  return nullptr;
}

std::shared_ptr<ClassGroup> group_for(JNIEnv* env, const std::string& key, bool is_named, const ClassOrigin& origin,
                                      bool may_create) {
  {
    const std::lock_guard lock(entries_mutex);
    if (std::shared_ptr<ClassGroup> known = find_entry(env, key, origin.loader)) {
      return known;
    }
  }
  std::shared_ptr<ClassGroup> group = is_named ? group_of_relative(env, key, origin) : nullptr;
  if (group == nullptr && may_create) {
    group = std::make_shared<ClassGroup>();
    group->key = key;
    group->is_named = is_named;
    group->first_package = package_of(origin.name);
    group->half = JavaHalf::create(domain_of_loader(env, origin.loader), is_named);
    if (!is_named && !key.empty()) {
      group->domain = GlobalReference(env, origin.domain, Strength::kWeak);
    }
  }
  return group == nullptr ? nullptr : add_entry(env, key, origin, group);
}

}  // namespace

std::optional<std::string> half_named_for(JNIEnv* env, const ClassOrigin& origin) {
  const std::optional<ProfiledClass> known = profile_of_class(origin.name);
  return known ? known->half : domain_of_loader(env, origin.loader)->configuration->sandbox_of_class(origin.name);
}

bool ClassGroup::is_half() const { return is_named || (traits & kMakesHalf) != 0; }

bool ClassGroup::proves_to_be_half(JNIEnv* env) {
  if (!is_half() && !is_scanned) {
    const LocalReference own(env, env->NewLocalRef(domain.get()));
    const std::optional<bool> found = own ? jdk::source_has_trait(env, own.get(), kDeclaresNatives) : std::nullopt;
    traits |= found.value_or(false) ? kDeclaresNatives : 0U;
    is_unreadable = !found;
    is_scanned = true;
  }
  return is_half();
}

bool ClassGroup::looks_up_symbols(JNIEnv* env) {
  if ((traits & kLooksUpSymbols) == 0 && !is_scanned_for_lookups) {
    const LocalReference own(env, env->NewLocalRef(domain.get()));
    traits |= own && jdk::source_has_trait(env, own.get(), kLooksUpSymbols) == true ? kLooksUpSymbols : 0U;
    is_scanned_for_lookups = true;
  }
  return (traits & kLooksUpSymbols) != 0;
}

std::shared_ptr<ClassGroup> group_of(JNIEnv* env, const ClassOrigin& origin, bool may_create) {
  if (const std::optional<std::string> name = half_named_for(env, origin)) {
    return group_for(env, *name, true, origin, may_create);
  }
  if (origin.loader == nullptr || env->IsSameObject(origin.loader, jdk::classes.platform_loader) ||
      jdk::relays_allocations(origin.name)) {
    return nullptr;
  }
  const std::string location = jdk::domain_location(env, origin.domain);
  return location.starts_with("jrt:/jdk.") ? nullptr : group_for(env, location, false, origin, may_create);
}

std::shared_ptr<ClassGroup> group_of(JNIEnv* env, jclass type, bool may_create) {
  const LocalReference loader = jdk::loader_of(env, type);
  const LocalReference domain = loader ? jdk::domain_of(env, type) : LocalReference();
  return group_of(env, {jdk::class_name(type), loader.get(), domain.get()}, may_create);
}

std::shared_ptr<ClassGroup> named_group(JNIEnv* env, const std::string& name, jobject loader) {
  return group_for(env, name, true, {"", loader, nullptr}, true);
}

std::shared_ptr<ClassGroup> group_of_generator(JNIEnv* env, const ClassOrigin& origin) {
  if (origin.loader == nullptr || half_named_for(env, origin)) {
    return nullptr;
  }
  const LocalFrame frame(env, 2 * kMostGeneratorFrames);
  const std::string location = jdk::domain_location(env, origin.domain);
  for (jmethodID caller : location.empty() ? jdk::callers(kMostGeneratorFrames) : std::vector<jmethodID>()) {
    const std::shared_ptr<ClassGroup> group = group_of(env, jdk::declaring_class(caller), true);
    if (group != nullptr && group->proves_to_be_half(env)) {
      return add_entry(env, location, origin, group);
    }
  }
  return nullptr;
}

void forget_unloaded_halves(JNIEnv* env) {
  std::vector<std::shared_ptr<Entry>> gone;  // Freed after the lock is released.
  const std::lock_guard lock(entries_mutex);
  std::erase_if(entries,
                [&](const auto& each) { return is_gone(env, *each.second) && gone.emplace_back(each.second); });
}

// There are addresses for few regions, and halves that are no longer in use may be holding them.
JavaHalf::Region new_region(JNIEnv* env, bool is_needed) {
  JavaHalf::Region region;
  const auto create = [&] {
    try {
      forget_unloaded_halves(env);
      region = binary::LastingRegion::create();
      return true;
    } catch (const SetupError&) {
      return false;
    }
  };
  if (create() || (is_needed && jdk::collect_until(create))) {
    return region;
  }
  return is_needed ? binary::LastingRegion::create() : std::make_shared<binary::LastingRegion>();
}

std::string package_of(std::string_view class_name) {
  const std::size_t last = class_name.rfind('/');
  std::string package(class_name.substr(0, last != std::string_view::npos ? last : class_name.find('$', 1)));
  std::ranges::replace(package, '/', '.');
  return package;
}

}  // namespace cheri_jni::agent
