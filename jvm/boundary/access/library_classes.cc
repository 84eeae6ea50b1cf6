#include "jvm/boundary/access/library_classes.h"

#include <algorithm>

#include "jvm/jdk/classes.h"

namespace cheri_jni::boundary {

bool is_applications(const JavaClass& type) {
  constexpr std::string_view kPackage = "org.cherijni.";
  // A hidden class has one more dot in its name, so the descriptor tells the package.
  const bool is_ours = type.name().starts_with(kPackage) && type.descriptor().rfind('/') == kPackage.size();
  return !type.is_in_jdk() && !type.is_array() && !is_ours;
}

// A class that Java had the library bind is its client, whose jar must not become the library's own.
void LibraryClasses::add_owner(JNIEnv* env, const JavaClass& owner) {
  const std::pair added(&owner, &owner.origin(env));
  {
    const std::lock_guard lock(mutex_);
    // The sandbox may have been given another library's file.
    std::erase_if(in_file_, [](const auto& each) { return each.second != Found::kAsString; });
    if (handed_.contains(&owner) || std::ranges::find(owners_, added) != owners_.end()) {
      return;
    }
  }
  for (const Declaration& member : owner.declarations(env)) {
    if (member.is_method() && member.is(kNative)) {
      mention_types_of(member);
    }
  }
  const std::lock_guard lock(mutex_);
  if (std::ranges::find(owners_, added) == owners_.end()) {
    owners_.push_back(added);
  }
  known_.insert(&owner);
  if (added.second->loader != owners_.front().second->loader) {
    has_owners_in_many_loaders_ = true;
  }
}

void LibraryClasses::add_held(JNIEnv* env, const JavaClass& type) {
  if (!type.is_in_jdk()) {
    const std::vector<const JavaClass*>& ancestry = type.ancestry(env);
    const std::lock_guard lock(mutex_);
    known_.insert(ancestry.begin(), ancestry.end());
  }
}

void LibraryClasses::add_handed(const JavaClass& type) {
  const std::lock_guard lock(mutex_);
  handed_.insert(&type);
}

// From an array's class the sandbox can get to that of its elements, and from any class to its superclass.
void LibraryClasses::add_found(JNIEnv* env, const JavaClass& type) {
  if (type.is_in_jdk() || !type.descriptor().ends_with(';')) {
    return;
  }
  if (type.is_array()) {
    const std::string element = binary_name(type.descriptor().substr(type.descriptor().rfind('[') + 1));
    return add_found(env, JavaClass::of(env, type.load(env, element).as_class()));
  }
  const std::lock_guard lock(mutex_);
  for (const JavaClass* each = &type; each != nullptr; each = each->superclass()) {
    found_.insert(each);
  }
}

void LibraryClasses::add_looked_up(const Declaration& member) {
  if (!member.owner->is_in_jdk() && member.descriptor.find(';') != std::string::npos && has_descriptor_of(member)) {
    mention_types_of(member);
  }
}

void LibraryClasses::mention_types_of(const Declaration& member) {
  MethodDescriptor types =
      member.is_method() ? parse_method_descriptor(member.descriptor) : MethodDescriptor{{}, member.descriptor};
  types.parameters.push_back(types.result);
  const std::lock_guard lock(mutex_);
  for (const std::string_view type : types.parameters) {
    mentioned_.emplace(type.substr(type.find_first_not_of('[')));
  }
}

void LibraryClasses::forget(const ClassSet& unloaded) {
  const std::lock_guard lock(mutex_);
  std::erase_if(owners_, [&](const auto& owner) { return unloaded.contains(owner.first); });
  for (const JavaClass* type : unloaded) {
    known_.erase(type);
    handed_.erase(type);
    found_.erase(type);
  }
}

LocalReference LibraryClasses::first_owner(JNIEnv* env) {
  const std::lock_guard lock(mutex_);
  for (const auto& [owner, origin] : owners_) {
    if (LocalReference loaded = owner->find_if_loaded(env)) {
      return loaded;
    }
  }
  return {};
}

bool LibraryClasses::is_owner(const JavaClass& type) {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(owners_, [&](const auto& owner) { return owner.first == &type; });
}

bool LibraryClasses::is_visible_to_owner(JNIEnv* env, const JavaClass& type) {
  const jlong loader = type.origin(env).loader;
  {
    const std::lock_guard lock(mutex_);
    if (std::ranges::any_of(owners_, [&](const auto& owner) { return owner.second->loader == loader; })) {
      return true;
    }
  }
  const LocalReference owner = first_owner(env);
  try {
    return owner &&
           &JavaClass::of(env, JavaClass::of(env, owner.as_class()).load(env, type.name()).as_class()) == &type;
  } catch (const JavaThrew&) {
    env->ExceptionClear();
    return false;
  }
}

bool LibraryClasses::was_handed(const JavaClass& type) {
  const std::lock_guard lock(mutex_);
  return handed_.contains(&type);
}

bool LibraryClasses::was_found(const JavaClass& type) {
  const std::lock_guard lock(mutex_);
  return found_.contains(&type);
}

bool LibraryClasses::is_from_owners_jar(JNIEnv* env, const JavaClass& type) {
  if (!is_applications(type)) {
    return false;
  }
  const Origin& origin = type.origin(env);
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(owners_, [&](const auto& owner) { return *owner.second == origin; });
}

// The same loader may also load other jars, and says so. And it is the application that decides what a proxy does.
bool LibraryClasses::is_own(JNIEnv* env, const JavaClass& type) {
  if (is_from_owners_jar(env, type)) {
    return true;
  }
  return is_applications(type) && !type.origin(env).is_jar_or_folder() && !type.extends("java.lang.reflect.Proxy") &&
         is_from_owners_jar(env, JavaClass::of_object(env, jdk::loader_of(env, type.pin(env).type).get()));
}

bool LibraryClasses::is_own_and_known(JNIEnv* env, const JavaClass& type) {
  if (!is_own(env, type)) {
    return false;
  }
  {
    const std::lock_guard lock(mutex_);
    if (known_.contains(&type)) {
      return true;
    }
  }
  return has_name_of(type, true);
}

// A name with no package may be the end of any string in the file.
bool LibraryClasses::is_named(const JavaClass& type) {
  return !type.is_array() && type.descriptor().find('/') != std::string::npos && has_name_of(type, false);
}

bool LibraryClasses::is_mentioned(const JavaClass& type) {
  const std::lock_guard lock(mutex_);
  return mentioned_.contains(type.descriptor());
}

// A library that supports shading puts a prefix before the names in its file. If no owner has that prefix, the class
// belongs to someone else's copy.
bool LibraryClasses::has_name_of(const JavaClass& type, bool allows_any_prefix) {
  constexpr std::ptrdiff_t kFewestPackagesAfterPrefix = 2;
  const std::string& descriptor = type.descriptor();
  std::size_t start = 1;
  while (!has_text(descriptor.substr(start, descriptor.size() - start - 1))) {
    if (std::ranges::count(descriptor.substr(start), '/') <= kFewestPackagesAfterPrefix) {
      return false;
    }
    start = descriptor.find('/', start) + 1;
  }
  const auto has_prefix = [&](const auto& owner) {
    return owner.first->descriptor().starts_with(descriptor.substr(0, start));
  };
  const std::lock_guard lock(mutex_);
  return start == 1 || allows_any_prefix || std::ranges::any_of(owners_, has_prefix);
}

// Where strings run together, a short name turns up by chance.
bool LibraryClasses::has_name_of(const Declaration& member) {
  constexpr std::size_t kShortestTellingName = 8;
  const Found found = find_in_file(member.name);
  return found == Found::kAsString ||
         (found == Found::kPacked &&
          (member.name.size() >= kShortestTellingName || member.is_constructor() || has_descriptor_of(member)));
}

LibraryClasses::Found LibraryClasses::find_in_file(const std::string& wanted) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto known = in_file_.find(wanted); known != in_file_.end()) {
      return known->second;
    }
  }
  const Found found = code_.contains_string(wanted)        ? Found::kAsString
                      : code_.contains_packed_text(wanted) ? Found::kPacked
                                                           : Found::kNo;
  const std::lock_guard lock(mutex_);
  return in_file_[wanted] = found;
}

}  // namespace cheri_jni::boundary
