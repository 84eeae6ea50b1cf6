#include "jvm/boundary/access/access_control.h"

#include <unistd.h>

#include <algorithm>

#include "jvm/boundary/access/allow_list.h"
#include "jvm/boundary/access/lasting_name.h"
#include "jvm/jdk/classes.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/system/descriptors/descriptor_table.h"

namespace cheri_jni::boundary {
namespace {

// The tag of an object that a sandbox made. Classes' and loaders' tags are positive.
constexpr jlong kMadeBySandbox = -1;

// What a policy calls the right to bind a class's native methods, and to lock the class.
constexpr std::string_view kNativesName = "<natives>";
constexpr std::string_view kMonitorName = "<monitor>";
// And the right to make a FileDescriptor for standard input, output or error, which Java could then close.
constexpr std::string_view kStandardStreamsName = "<standard>";

bool is_for_generated_class(const std::string& grant) { return grant.find(kGeneratedSuffix) != std::string::npos; }

void widen(Member& member, Access access) {
  Access before = member.access;
  while (before < access && !member.access.compare_exchange_weak(before, access)) {
  }
}

bool overrides(const Declaration& method, const Declaration& other) {
  return method.is_virtual() && other.is_virtual() && method.name == other.name &&
         parameters_of(method.descriptor) == parameters_of(other.descriptor);
}

// A grant is by name. One that is needed for ArrayList.size() must not open the private field of that name, nor one for
// String's constructors those that share their argument.
bool hides_behind_public_name(JNIEnv* env, const Declaration& member) {
  if (!member.owner->is_in_jdk() || member.is(kPublic | kProtected) ||
      find_in_allow_list(member) != Listing::kNotListed) {
    return false;
  }
  const std::vector<Declaration>& all = member.owner->declarations(env);
  return std::any_of(all.begin(), all.end(),
                     [&](const auto& each) { return each.name == member.name && each.is(kPublic | kProtected); });
}

bool may_take_address(const Declaration& member) {
  const auto is_wide = [](std::string_view type) {
    return type.substr(type.find_first_not_of('[')) == "J" || type == "Ljava/lang/Long;";
  };
  return member.is_field() ? is_wide(member.descriptor)
                           : std::ranges::any_of(parse_method_descriptor(member.descriptor).parameters, is_wide);
}

const Declaration& implementation_for(JNIEnv* env, const Declaration& method, jobject receiver) {
  const Declaration* found = JavaClass::of_object(env, receiver).find(env, method.name, method.descriptor);
  return found != nullptr ? *found : method;
}

[[noreturn]] void refuse_binding(const JavaClass& type) {
  fail(Reason::kAccessDenied, "the native methods of ", type.name(), " are not this library's to bind");
}

}  // namespace

AccessControl::AccessControl(const SandboxClass& code, Authority& authority, Delegate& delegate)
    : code_(code),
      authority_(authority),
      delegate_(delegate),
      is_strict_(authority.policy().strict),
      granted_classes_(authority.policy().java_classes.begin(), authority.policy().java_classes.end()),
      granted_members_(authority.policy().java_members.begin(), authority.policy().java_members.end()),
      has_grants_for_generated_classes_(std::ranges::any_of(granted_classes_, is_for_generated_class) ||
                                        std::ranges::any_of(granted_members_, is_for_generated_class)),
      classes_(code) {}

void AccessControl::forget(const ClassSet& unloaded) {
  classes_.forget(unloaded);
  const std::lock_guard lock(mutex_);
  for (const JavaClass* type : unloaded) {
    has_handed_only_methods_.erase(type);
  }
}

bool AccessControl::is_in_file(const std::string& name) const { return code_.contains_string(name); }

// Whether the defaults open the class's static members and constructors.
bool AccessControl::is_known(JNIEnv* env, const JavaClass& type) {
  return !is_strict_ && (classes_.is_own_and_known(env, type) || (is_applications(type) && classes_.is_named(type)));
}

bool AccessControl::is_granted(JNIEnv* env, const JavaClass& type, std::string_view member_name) const {
  const auto has_grant = [&](const std::string& class_name) {
    return granted_classes_.contains(class_name) || granted_members_.contains(text(class_name, '.', member_name));
  };
  return has_grant(type.name()) || (has_grants_for_generated_classes_ && has_grant(lasting_name(env, type)));
}

bool AccessControl::is_granted_or_learned(JNIEnv* env, const JavaClass& type, std::string_view member_name) {
  return is_granted(env, type, member_name) ||
         authority_.learn_or_deny({Request::Kind::kJavaMember, text(lasting_name(env, type), '.', member_name)});
}

bool AccessControl::is_granted(JNIEnv* env, const Declaration& member) const {
  if (member.owner->is_in_jdk() && !member.is(kPublic | kProtected)) {
    return granted_members_.contains(member.full_name()) && !hides_behind_public_name(env, member);
  }
  return is_granted(env, *member.owner, member.name);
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
  if (!is_strict_ && (classes_.is_own_and_known(env, type) || classes_.is_named(type))) {
    return true;
  }
  for (const JavaClass* each = &type; each != nullptr && !each->is_in_jdk() && !each->is_initialized(env);
       each = each->superclass()) {
    if (each->has_initializer(env)) {
      return is_granted_or_learned(env, type, kInitializerName);
    }
  }
  return false;
}

Access AccessControl::access_to(JNIEnv* env, const Declaration& member, const JavaClass& looked_up_in) {
  // These stand in a Java half for methods of Unsafe and of reflection: see Rewriter.java.
  if (member.name.starts_with("checked$")) {
    return Access::kNone;
  }
  // Only the profiles of the JDK's own libraries have grants with a descriptor. No policy can spell one.
  if (member.owner->is_in_jdk() && granted_members_.contains(text(member.full_name(), ' ', member.descriptor))) {
    return Access::kListed;
  }
  if (is_granted(env, member)) {
    return Access::kGranted;
  }
  if (member.owner->is_in_jdk()) {
    return access_to_jdk(member);
  }
  return is_strict_ || !is_applications(*member.owner) ? Access::kNone
                                                       : access_to_application(env, member, looked_up_in);
}

Access AccessControl::access_to_jdk(const Declaration& member) {
  const Listing listing = find_in_allow_list(member);
  if (is_strict_ && listing != Listing::kPropertyGetter) {  // A strict policy too may grant single keys.
    return Access::kNone;
  }
  switch (listing) {
    case Listing::kNotListed:
      return Access::kNone;
    case Listing::kOnHandedObjects:
      return Access::kOnHandedObjects;
    case Listing::kPrivateField:
    case Listing::kPropertyGetter:
      return Access::kChecked;
    case Listing::kHarmless:
      break;
  }
  // A collection calls Object's methods on whatever is put in it, so nothing is gained by refusing them.
  return !member.is_virtual() || member.owner->name() == "java.lang.Object" || classes_.has_name_of(member)
             ? Access::kListed
             : Access::kOnJdkObjects;
}

Access AccessControl::access_to_application(JNIEnv* env, const Declaration& member, const JavaClass& looked_up_in) {
  const JavaClass& owner = *member.owner;
  if (!classes_.has_name_of(member)) {
    return Access::kNone;
  }
  // Another jar's method, like the JDK's, must not be given a direct buffer that has been freed.
  const bool is_own = classes_.is_own(env, owner);
  const auto full = [&] {
    if (!is_own && may_take_address(member) && delegate_.has_unchecked_addresses(env, owner.pin(env).type)) {
      return member.is_field() ? Access::kChecked : Access::kNone;
    }
    return is_own || member.is_field() ? Access::kOwn : Access::kListed;
  };
  if (member.is(kStatic) || member.is_constructor()) {
    return is_known(env, owner) || (is_own && is_known(env, looked_up_in)) ? full() : Access::kNone;
  }
  // Using an instance's member takes an instance, so its class is a type of an object that the sandbox holds.
  if (is_own || classes_.is_named(owner)) {
    return full();
  }
  // The library expects objects of this class, but its file does not say that it looks into them. So it gets what Java
  // code in any package would, and may read their fields. A private field may hold an address that Java trusts.
  const auto is_expected = [&](const JavaClass* type) {
    return (classes_.is_mentioned(*type) || classes_.is_named(*type)) &&
           std::ranges::count(type->ancestry(env), &owner) != 0;
  };
  if (std::ranges::none_of(looked_up_in.ancestry(env), is_expected) || !classes_.has_descriptor_of(member)) {
    return Access::kNone;
  }
  if (member.is(kPublic) && !(member.is_field() && member.is(kFinal))) {
    return full();
  }
  return member.is_field() ? Access::kChecked : Access::kNone;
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
  widen(member, widest);
  classes_.add_looked_up(member.declaration);
}

// That is how a library is told which method to call back. The sandbox needs a receiver too, so no static method
// counts.
void AccessControl::accept_callback(Member& member) const {
  const Declaration& method = member.declaration;
  if (!is_strict_ && is_applications(*method.owner) && method.is_method() && !method.is(kStatic) &&
      !method.is_constructor()) {
    widen(member, Access::kListed);
  }
}

void AccessControl::require_grant(JNIEnv* env, const JavaClass& type, std::string_view member_name,
                                  std::string_view why) {
  if (!is_granted(env, type, member_name)) {
    learn_or_deny(env, type, member_name, why);
  }
  consult_java(env, text(type.name(), '.', member_name));
}

void AccessControl::consult_java(JNIEnv* env, const std::string& full_name) {
  if (delegate_.wants_requests(env) && !delegate_.permits(env, {Request::Kind::kJavaMember, full_name})) {
    fail(Reason::kAccessDenied, "the application's SandboxPolicy does not allow ", printable(full_name));
  }
}

void AccessControl::learn_or_deny(JNIEnv* env, const JavaClass& type, std::string_view member_name,
                                  std::string_view why) {
  const std::string full_name = text(lasting_name(env, type), '.', member_name);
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
    learn_or_deny(env, member.owner(), declaration.name, "");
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
  if (!is_made && (classes_.has_name_of(method.declaration) || JavaClass::of_object(env, receiver).is_in_jdk())) {
    return;
  }
  const Declaration& target = implementation_for(env, method.declaration, receiver);
  if (access_to(env, target, *target.owner) != Access::kOwn) {
    require_grant(env, *target.owner, target.name,
                  is_made ? " on an object that the sandbox made itself" : ", whose name is not in the library");
  }
}

// Skipping an override skips its checks. The library's own classes may do that to one another, as `super` does.
void AccessControl::require_nonvirtual(JNIEnv* env, Member& method, jobject receiver) {
  const Declaration& skipped = implementation_for(env, method.declaration, receiver);
  if (&skipped != &method.declaration && !classes_.is_own(env, *skipped.owner)) {
    require_grant(env, method.owner(), method.declaration.name,
                  text(" to be called in place of ", skipped.full_name()));
  }
}

// The JDK counts on its private fields, so no grant opens them to any value.
std::unique_lock<std::mutex> AccessControl::require_write(JNIEnv* env, Member& field, jobject receiver, jvalue value) {
  const Declaration& declaration = field.declaration;
  if (!field.owner().is_in_jdk()) {
    decide(env, field, field.owner());
    if (field.access == Access::kChecked) {
      require_grant(env, field.owner(), declaration.name, " to be written");
    }
  } else if (is_buffer_index(declaration)) {
    // Their order is not checked: racing threads can break that too, so the JDK is safe without it.
    const jint capacity =
        env->CallIntMethod(receiver, field.owner().find_declared(env, "capacity", "()I")->unchecked_method_id);
    check_exception(env);
    if (value.i < 0 || value.i > capacity) {
      fail(Reason::kAccessDenied, declaration.full_name(), " cannot be ", value.i, " in a buffer of ", capacity);
    }
  } else if (declaration.full_name() == "java.io.FileDescriptor.fd") {
    return require_descriptor(env, declaration, receiver, value.i);
  } else if (!declaration.is(kPublic | kProtected)) {
    fail(Reason::kAccessDenied, declaration.full_name(), " is private to the JDK, and no grant lets it be written");
  }
  return {};
}

// Java reads, writes and closes whatever number it finds there, with all of the JVM's rights. And a stream that Java
// opened must keep its file.
std::unique_lock<std::mutex> AccessControl::require_descriptor(JNIEnv* env, const Declaration& field, jobject receiver,
                                                               int after) {
  constexpr int kNoDescriptor = -1;
  std::unique_lock lock(descriptor_mutex_);
  const int before = env->GetIntField(receiver, field.unchecked_field_id);
  const bool is_standard = after >= STDIN_FILENO && after <= STDERR_FILENO;
  const bool must_be_own = after != kNoDescriptor && !is_standard;
  if (after == before) {
    return lock;
  }
  if (is_standard && before == kNoDescriptor) {
    lock.unlock();  // Java may run.
    require_grant(env, *field.owner, kStandardStreamsName);
    return {};
  }
  if (must_be_own && !system_calls::give_number_to_java(authority_, after)) {
    fail(Reason::kAccessDenied, "descriptor ", after, " is not this sandbox's to put in a FileDescriptor");
  }
  if (is_standard || (before != kNoDescriptor && !system_calls::take_number_from_java(authority_, before))) {
    if (must_be_own) {
      system_calls::take_number_from_java(authority_, after);
    }
    fail(Reason::kAccessDenied, "the FileDescriptor that holds ", before, " is not this sandbox's to change");
  }
  return lock;
}

// This comes after the call, so that a property that is set meanwhile cannot slip through. One that is not set tells
// nothing else, and libraries probe for many.
void AccessControl::require_property(JNIEnv* env, const Member& getter, const jvalue* arguments, jobject result) {
  const std::string key = to_modified_utf8(env, arguments[0].l);
  const bool is_unset = env->IsSameObject(result, getter.parameters.size() > 1 ? arguments[1].l : nullptr);
  if (is_strict_ || !(is_unset || is_harmless_property(key))) {
    require_grant(env, getter.owner(), text(getter.declaration.name, ':', key));
  }
}

// Java would use the reflected object without our checks, or pass it back as a callback.
void AccessControl::require_reflection(JNIEnv* env, const Member& member) {
  const Access access = member.access;
  if (access == Access::kChecked || (access < Access::kListed && !member.owner().is_in_jdk())) {
    require_grant(env, member.owner(), member.declaration.name, " to be reflected");
  }
}

// ThrowNew implies the constructor, so a library that uses it need not contain the name.
Permitted<Method> AccessControl::permit_throwing(JNIEnv* env, Method constructor) {
  if (constructor->access == Access::kGranted ||
      (constructor->access == Access::kNone && !is_known(env, constructor->owner()))) {
    require(env, *constructor);
  }
  return Permitted(constructor);
}

// A class of the sandbox's making could do all that Java can, so no default allows this.
Permitted<ClassDefinition> AccessControl::permit_class_definition(JNIEnv* env, jobject loader) {
  const LocalReference type = jdk::load_class(env, nullptr, "java.lang.ClassLoader");
  require_grant(env, JavaClass::of(env, type.as_class()), "defineClass");
  return Permitted(ClassDefinition{loader});
}

// The JDK's classes, and the JVM, count on their constructors having run.
Permitted<Allocation> AccessControl::permit_allocation(JNIEnv* env, const JavaClass& type) {
  for (const JavaClass* each = &type; each->superclass() != nullptr; each = each->superclass()) {
    if (!is_applications(*each)) {
      fail(Reason::kAccessDenied, "an object of class ", type.name(), " cannot be made without running ", each->name(),
           "'s constructor");
    }
  }
  for (const JavaClass* each = &type; each->superclass() != nullptr; each = each->superclass()) {
    if (!is_known(env, *each) && (is_strict_ || each == &type || !classes_.is_own(env, *each))) {
      require_grant(env, *each, kConstructorName);
    }
  }
  return Permitted(Allocation{type});
}

// The class that calls System.load may be a helper in another jar than the one that declares the natives. A library
// that calls other libraries for Java is told at run time which classes to bind.
Permitted<NativeBinding> AccessControl::permit_binding(JNIEnv* env, const JavaClass& type, ChosenBy chooser) {
  if (!is_applications(type)) {
    refuse_binding(type);
  }
  if (classes_.is_own_and_known(env, type) || (is_known(env, type) && classes_.is_visible_to_owner(env, type))) {
    return Permitted(NativeBinding{type});
  }
  if (!is_strict_ && chooser == ChosenBy::kJava && !is_granted(env, type, kNativesName)) {
    classes_.add_handed(type);
  }
  if (!classes_.was_handed(type) && !is_granted_or_learned(env, type, kNativesName)) {
    refuse_binding(type);
  }
  return Permitted(NativeBinding{type});
}

// The JDK offers a library only the methods of its own class loader, and the symbol's name says which it wants.
Permitted<NativeBinding> AccessControl::permit_exporting(JNIEnv* env, const JavaClass& type) {
  if (is_strict_ && !classes_.is_own(env, type) && !is_granted_or_learned(env, type, kNativesName)) {
    refuse_binding(type);
  }
  return Permitted(NativeBinding{type});
}

// Any class can be found by name, and its lock would stop every thread that uses its static synchronized methods.
Permitted<Locking> AccessControl::permit_locking(JNIEnv* env, const Object& object) {
  if (object.is(ObjectKind::kClass)) {
    const JavaClass& type = object.denoted_type();
    if (!classes_.is_own_and_known(env, type) && !is_granted_or_learned(env, type, kMonitorName)) {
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
