#include "jvm/boundary/member_use.h"

namespace cheri_jni::boundary {

Member& look_up(Call& call, const Object& class_object, const std::string& name, const std::string& descriptor,
                bool is_static) {
  const JavaClass& type = class_object.denoted_class();
  JNIEnv* env = call.java();
  const auto note_if_held = [&] {
    if (class_object.knowledge().is_class_of_held_object) {
      call.reach().add_held_class(env, type);
    }
  };
  if (!type.is_initialized(env)) {
    note_if_held();
    if (call.reach().may_initialize(env, type)) {
      type.initialize(env);
    }
  }
  const Declaration* declaration = type.find(env, name, descriptor);
  if (declaration == nullptr || declaration->is(kStatic) != is_static) {
    const bool is_method = descriptor.starts_with('(');
    throw_java(env, is_method ? "java/lang/NoSuchMethodError" : "java/lang/NoSuchFieldError",
               text(is_static ? "static " : "", type.name(), '.', name, is_method ? "" : " ", descriptor));
  }
  Member& member = call.library().members.intern(*declaration);
  if (member.access == Access::kNone) {
    note_if_held();
    call.reach().decide(env, member, type);
  }
  return member;
}

void require_form(const Member& member, Type type, bool is_static) {
  const Declaration& declaration = member.declaration;
  if (declaration.is(kStatic) != is_static) {
    fail(Reason::kTypeMismatch, declaration.full_name(), is_static ? " is not static" : " is static");
  }
  if (member.type.type() != type) {
    fail(Reason::kTypeMismatch, declaration.full_name(), declaration.field != nullptr ? " has type " : " returns ",
         member.type.name());
  }
}

void require_subtype(Call& call, const Object& class_object, const Member& member) {
  const JavaClass& type = class_object.denoted_class();
  if (!type.is_subtype_of(member.owner()) &&
      !call.jni()->IsAssignableFrom(class_object.as_class(), member.owner().pin(call.jni()).type)) {
    fail(Reason::kTypeMismatch, member.declaration.full_name(), " is not a member of ", type.name());
  }
}

// The JVM gets the member's own class, because it may initialise the one that it is given.
PinnedClass prepare_static_use(Call& call, Untrusted<jobject> class_handle, Member& member, Type type) {
  require_form(member, type, true);
  const Object class_object = call.unseal(class_handle);
  require_subtype(call, class_object, member);
  require_reach(call, member);
  if (!member.owner().is_initialized(call.jni())) {
    member.owner().initialize(call.java());
  }
  return member.owner().pin(call.jni());
}

// Java counts on an enum's constants being its only instances.
void require_instantiable(const JavaClass& type) {
  if (type.is(kAbstract | kInterface) || type.is_array() || type.extends("java.lang.Enum")) {
    fail(Reason::kTypeMismatch, type.name(), " cannot be instantiated");
  }
}

jboolean to_boolean(Call& call, Word word) {
  const auto value = static_cast<jboolean>(word);
  if (value > JNI_TRUE) {
    call.library().note(Sloppiness::kNonBoolean);
  }
  return value != JNI_FALSE;
}

}  // namespace cheri_jni::boundary
