#include "jvm/boundary/access/access_control.h"

#include <algorithm>

#include "jvm/boundary/access/allow_list.h"
#include "jvm/jdk/jni_support.h"

namespace cheri_jni::boundary {
namespace {

// The tag of an object that a sandbox made. Classes' and loaders' tags are positive.
constexpr jlong kMadeBySandbox = -1;

// An application may put our API in its own jar. Sandboxes.setPolicy must not become usable that way.
bool is_our_api(const JavaClass& type) {
  constexpr std::string_view kPackage = "org.cherijni.";
  return type.name().starts_with(kPackage) && type.name().find('.', kPackage.size()) == std::string::npos;
}

bool overrides(const Declaration& method, const Declaration& other) {
  return method.is_virtual() && other.is_virtual() && method.name == other.name &&
         parameters_of(method.descriptor) == parameters_of(other.descriptor);
}

// A grant is by name. One that is needed for Buffer.limit() must not open the private field of that name, nor one for
// String's constructors those that share their argument.
bool hides_behind_public_name(JNIEnv* env, const Declaration& member) {
  if (!member.owner->is_in_jdk() || member.is(kPublic | kProtected)) {
    return false;
  }
  const std::vector<Declaration>& all = member.owner->declarations(env);
  return std::any_of(all.begin(), all.end(),
                     [&](const auto& each) { return each.name == member.name && each.is(kPublic | kProtected); });
}

const Declaration& implementation_for(JNIEnv* env, const Declaration& method, jobject receiver) {
  const Declaration* found = JavaClass::of_object(env, receiver).find(env, method.name, method.descriptor);
  return found != nullptr ? *found : method;
}

[[noreturn]] void refuse_binding(const JavaClass& type) {
  const bool is_grantable = !type.is_in_jdk() && !is_our_api(type);
  fail(Reason::kAccessDenied, "the native methods of ", type.name(), " are not this library's to bind",
       is_grantable ? ". To allow it, add the class to java_classes in its policy" : "");
}

}  // namespace

AccessControl::AccessControl(const SandboxClass& code, Authority& authority, Delegate& delegate)
    : code_(code),
      authority_(authority),
      delegate_(delegate),
      is_strict_(authority.policy().strict),
      granted_classes_(authority.policy().java_classes.begin(), authority.policy().java_classes.end()),
      granted_members_(authority.policy().java_members.begin(), authority.policy().java_members.end()) {}

void AccessControl::add_owner_class(JNIEnv* env, const JavaClass& owner) {
  const std::pair added(&owner, &owner.origin(env));
  const std::lock_guard lock(mutex_);
  if (std::ranges::find(owner_classes_, added) == owner_classes_.end()) {
    owner_classes_.push_back(added);
    known_classes_.insert(&owner);
    if (added.second->loader != owner_classes_.front().second->loader) {
      has_owners_in_many_loaders_ = true;
    }
  }
}

LocalReference AccessControl::first_owner_class(JNIEnv* env) {
  const std::lock_guard lock(mutex_);
  for (const auto& [owner, origin] : owner_classes_) {
    if (LocalReference loaded = owner->find_if_loaded(env)) {
      return loaded;
    }
  }
  return {};
}

bool AccessControl::is_owner_class(const JavaClass& type) {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(owner_classes_, [&](const auto& owner) { return owner.first == &type; });
}

void AccessControl::forget(const ClassSet& unloaded) {
  const std::lock_guard lock(mutex_);
  std::erase_if(owner_classes_, [&](const auto& owner) { return unloaded.contains(owner.first); });
  for (const JavaClass* type : unloaded) {
    known_classes_.erase(type);
    has_handed_only_methods_.erase(type);
  }
}

void AccessControl::add_held_class(JNIEnv* env, const JavaClass& type) {
  if (!type.is_in_jdk()) {
    const std::vector<const JavaClass*>& ancestry = type.ancestry(env);
    const std::lock_guard lock(mutex_);
    known_classes_.insert(ancestry.begin(), ancestry.end());
  }
}

// The names asked about are those of real classes and members, so the cache is bounded.
bool AccessControl::is_named(const std::string& name) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = is_named_.find(name); found != is_named_.end()) {
      return found->second;
    }
  }
  const bool answer = code_.contains_string(name);
  const std::lock_guard lock(mutex_);
  return is_named_[name] = answer;
}

bool AccessControl::is_in_file(const std::string& name) const { return code_.contains_string(name); }

// A library that supports shading, as Netty's do, puts a prefix before the names in its file.
bool AccessControl::is_class_named(const JavaClass& type) {
  constexpr std::ptrdiff_t kFewestPackagesAfterPrefix = 2;
  std::string name = type.descriptor().substr(1, type.descriptor().size() - 2);
  while (!is_named(name)) {
    if (std::ranges::count(name, '/') <= kFewestPackagesAfterPrefix) {
      return false;
    }
    name.erase(0, name.find('/') + 1);
  }
  return true;
}

bool AccessControl::shares_loader_with_owner(JNIEnv* env, const JavaClass& type) {
  const jlong loader = type.origin(env).loader;
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(owner_classes_, [&](const auto& owner) { return owner.second->loader == loader; });
}

bool AccessControl::is_own(JNIEnv* env, const JavaClass& type) {
  if (type.is_in_jdk() || type.is_array() || is_our_api(type)) {
    return false;
  }
  const Origin& origin = type.origin(env);
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(owner_classes_, [&](const auto& owner) { return *owner.second == origin; });
}

bool AccessControl::is_own_and_known(JNIEnv* env, const JavaClass& type) {
  if (!is_own(env, type)) {
    return false;
  }
  {
    const std::lock_guard lock(mutex_);
    if (known_classes_.contains(&type)) {
      return true;
    }
  }
  return is_class_named(type);
}

bool AccessControl::is_granted(const std::string& class_name, std::string_view member_name) const {
  return granted_classes_.contains(class_name) || granted_members_.contains(text(class_name, '.', member_name));
}

bool AccessControl::is_granted(JNIEnv* env, const Declaration& member) const {
  if (member.owner->is_in_jdk() && !member.is(kPublic | kProtected)) {
    return granted_members_.contains(member.full_name()) && !hides_behind_public_name(env, member);
  }
  return is_granted(member.owner->name(), member.name);
}

// A library may find a class only for what its initialiser does, as with a JDBC driver. More often it looks up what it
// never uses, so a refusal is logged and the look-up still succeeds.
bool AccessControl::may_initialize(JNIEnv* env, const JavaClass& type) {
  if (type.is_array()) {
    return false;
  }
  const std::string prefix = type.name() + '.';
  const auto is_its = [&](const std::string& member) {
    return member.starts_with(prefix) && member.rfind('.') == type.name().size();
  };
  if (granted_classes_.contains(type.name()) || std::ranges::any_of(granted_members_, is_its) || is_owner_class(type)) {
    return true;
  }
  // A name with no package may be the end of any string in the file.
  const bool has_package = type.name().find('.') != std::string::npos;
  if (!is_strict_ && (is_own_and_known(env, type) || (has_package && is_class_named(type)))) {
    return true;
  }
  for (const JavaClass* each = &type; each != nullptr && !each->is_in_jdk() && !each->is_initialized(env);
       each = each->superclass()) {
    if (each->has_initializer(env)) {
      return authority_.learn_or_deny({Request::Kind::kJavaMember, text(prefix, kInitializerName)});
    }
  }
  return false;
}

Access AccessControl::access_to(JNIEnv* env, const Declaration& member, const JavaClass& looked_up_in) {
  const JavaClass& owner = *member.owner;
  if (is_granted(env, member)) {
    return Access::kGranted;
  }
  if (is_strict_) {
    return Access::kNone;
  }
  if (owner.is_in_jdk()) {
    switch (find_in_allow_list(member)) {
      case Listing::kNotListed:
        return Access::kNone;
      case Listing::kOnHandedObjects:
        return Access::kOnHandedObjects;
      case Listing::kHarmless:
        // A collection calls Object's methods on whatever is put in it, so nothing is gained by refusing them.
        return !member.is_virtual() || owner.name() == "java.lang.Object" || is_named(member.name)
                   ? Access::kListed
                   : Access::kOnJdkObjects;
    }
  }
  // Using an instance's member takes an instance, so its class is a type of an object that the sandbox holds.
  const bool takes_receiver = !member.is(kStatic) && !member.is_constructor();
  const bool is_own_member = is_own(env, owner) && is_named(member.name) &&
                             (takes_receiver || is_own_and_known(env, owner) || is_own_and_known(env, looked_up_in));
  return is_own_member ? Access::kOwn : Access::kNone;
}

void AccessControl::decide(JNIEnv* env, Member& member, const JavaClass& looked_up_in) {
  Access widest = access_to(env, member.declaration, looked_up_in);
  if (member.declaration.is_virtual()) {
    for (const JavaClass* ancestor : member.owner().ancestry(env)) {
      for (const Declaration& other : ancestor->declarations(env)) {
        if (overrides(member.declaration, other)) {
          widest = std::max(widest, access_to(env, other, looked_up_in));
        }
      }
    }
  }
  Access before = member.access;
  while (before < widest && !member.access.compare_exchange_weak(before, widest)) {
  }
}

void AccessControl::require_grant(JNIEnv* env, const std::string& class_name, std::string_view member_name,
                                  std::string_view why) {
  const std::string full_name = text(class_name, '.', member_name);
  if (!is_granted(class_name, member_name)) {
    learn_or_deny(full_name, why);
  }
  consult_java(env, full_name);
}

void AccessControl::consult_java(JNIEnv* env, const std::string& full_name) {
  if (delegate_.wants_requests(env) && !delegate_.permits(env, {Request::Kind::kJavaMember, full_name})) {
    fail(Reason::kAccessDenied, "the application's SandboxPolicy does not allow ", printable(full_name));
  }
}

void AccessControl::learn_or_deny(const std::string& full_name, std::string_view why) {
  if (!authority_.learn_or_deny({Request::Kind::kJavaMember, full_name})) {
    fail(Reason::kAccessDenied, "the policy does not allow ", printable(full_name), why);
  }
}

// An owner class may have been added since the look-up.
void AccessControl::require(JNIEnv* env, Member& member) {
  const Declaration& declaration = member.declaration;
  if (member.access == Access::kNone) {
    decide(env, member, member.owner());
  }
  if (member.access == Access::kNone) {
    if (hides_behind_public_name(env, declaration)) {
      fail(Reason::kAccessDenied, declaration.full_name(), ' ', declaration.descriptor,
           " is private to the JDK, and no grant covers it");
    }
    learn_or_deny(declaration.full_name(), "");
    member.access = Access::kGranted;
  }
  if (member.access == Access::kGranted) {
    consult_java(env, declaration.full_name());
  }
}

// A listed method is only as harmless as the override that the call lands in.
void AccessControl::require_receiver(JNIEnv* env, Member& method, jobject receiver) {
  jlong tag = 0;
  if (method.access == Access::kOnHandedObjects && has_marked_objects_) {
    check_jvmti(jvm.jvmti->GetTag(receiver, &tag));
  }
  const bool is_made = tag == kMadeBySandbox;
  if (!is_made && (is_named(method.declaration.name) || JavaClass::of_object(env, receiver).is_in_jdk())) {
    return;
  }
  const Declaration& target = implementation_for(env, method.declaration, receiver);
  if (access_to(env, target, *target.owner) != Access::kOwn) {
    require_grant(env, target.owner->name(), target.name,
                  is_made ? " on an object that the sandbox made itself" : ", whose name is not in the library");
  }
}

// Skipping an override skips its checks. The library's own classes may do that to one another, as `super` does.
void AccessControl::require_nonvirtual(JNIEnv* env, Member& method, jobject receiver) {
  const Declaration& skipped = implementation_for(env, method.declaration, receiver);
  if (&skipped != &method.declaration && !is_own(env, *skipped.owner)) {
    require_grant(env, method.owner().name(), method.declaration.name,
                  text(" to be called in place of ", skipped.full_name()));
  }
}

// ThrowNew implies the constructor, so a library that uses it need not contain the name.
Permitted<Method> AccessControl::permit_throwing(JNIEnv* env, Method constructor) {
  if (constructor->access == Access::kGranted ||
      (constructor->access == Access::kNone && (is_strict_ || !is_own_and_known(env, constructor->owner())))) {
    require(env, *constructor);
  }
  return Permitted(constructor);
}

// A class of the sandbox's making could do all that Java can, so no default allows this.
Permitted<ClassDefinition> AccessControl::permit_class_definition(JNIEnv* env, jobject loader) {
  require_grant(env, "java.lang.ClassLoader", "defineClass");
  return Permitted(ClassDefinition{loader});
}

// The JDK's classes, and the JVM, count on their constructors having run.
Permitted<Allocation> AccessControl::permit_allocation(JNIEnv* env, const JavaClass& type) {
  for (const JavaClass* each = &type; each->superclass() != nullptr; each = each->superclass()) {
    if (each->is_in_jdk() || is_our_api(*each)) {
      fail(Reason::kAccessDenied, "an object of class ", type.name(), " cannot be made without running ", each->name(),
           "'s constructor");
    }
  }
  for (const JavaClass* each = &type; each->superclass() != nullptr; each = each->superclass()) {
    if (is_strict_ || !(each == &type ? is_own_and_known(env, type) : is_own(env, *each))) {
      require_grant(env, each->name(), kConstructorName);
    }
  }
  return Permitted(Allocation{type});
}

// The class that calls System.load may be a helper in another jar than the one that declares the natives.
Permitted<NativeBinding> AccessControl::permit_binding(JNIEnv* env, const JavaClass& type) {
  const bool may_bind = !type.is_in_jdk() && !is_our_api(type) &&
                        (is_own_and_known(env, type) || granted_classes_.contains(type.name()) ||
                         (!is_strict_ && is_class_named(type) && shares_loader_with_owner(env, type)));
  if (!may_bind) {
    refuse_binding(type);
  }
  return Permitted(NativeBinding{type});
}

// The JDK offers a library only the methods of its own class loader, and the symbol's name says which it wants.
void AccessControl::require_exporting(JNIEnv* env, const JavaClass& type) {
  if (is_strict_ && !is_own(env, type) && !granted_classes_.contains(type.name())) {
    refuse_binding(type);
  }
}

// Any class can be found by name, and its lock would stop every thread that uses its static synchronized methods.
Permitted<Locking> AccessControl::permit_locking(JNIEnv* env, const Object& object) {
  if (object.is(ObjectKind::kClass)) {
    const JavaClass& type = object.denoted_type();
    if (!is_own_and_known(env, type) && !granted_classes_.contains(type.name())) {
      fail(Reason::kAccessDenied, "class ", type.name(), " is not this library's to lock");
    }
  }
  return Permitted(Locking{object.get()});
}

// Marks the few objects that have methods for handed objects only, so that no detour makes one count as handed.
void AccessControl::note_made(JNIEnv* env, jobject object, const JavaClass& type) {
  std::unique_lock lock(mutex_);
  auto known = has_handed_only_methods_.find(&type);
  if (known == has_handed_only_methods_.end()) {
    lock.unlock();
    bool has_any = false;
    for (const JavaClass* ancestor : type.ancestry(env)) {
      for (const Declaration& method : ancestor->declarations(env)) {
        has_any = has_any || (ancestor->is_in_jdk() && find_in_allow_list(method) == Listing::kOnHandedObjects);
      }
    }
    lock.lock();
    known = has_handed_only_methods_.emplace(&type, has_any).first;
  }
  const bool must_mark = known->second;
  lock.unlock();
  if (must_mark) {
    jlong tag = 0;
    check_jvmti(jvm.jvmti->GetTag(object, &tag));
    check_jvmti(jvm.jvmti->SetTag(object, tag > 0 ? tag : kMadeBySandbox));
    has_marked_objects_ = true;
  }
}

}  // namespace cheri_jni::boundary
