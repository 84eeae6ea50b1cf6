#include "jvm/boundary/checks/members.h"

#include "jvm/boundary/functions/missing_member.h"

namespace cheri_jni::boundary {

void note_if_held(Call& call, const Object& class_object) {
  if (class_object.facts().is_class_of_held_object) {
    call.access().add_held_class(call.java(), class_object.denoted_class());
  }
}

void initialize_if_allowed(Call& call, const JavaClass& type) {
  if (!type.is_initialized(call.jni()) && call.access().may_initialize(call.java(), type)) {
    type.initialize(call.java());
  }
}

void initialize_if_allowed(Call& call, const Object& class_object) {
  const JavaClass& type = class_object.denoted_class();
  if (!type.is_initialized(call.jni())) {
    note_if_held(call, class_object);
    initialize_if_allowed(call, type);
  }
}

Member& look_up(Call& call, const Object& class_object, const std::string& name, const std::string& descriptor,
                bool is_static) {
  const JavaClass& type = class_object.denoted_class();
  JNIEnv* env = call.java();
  initialize_if_allowed(call, class_object);
  const Declaration* declaration = type.find(env, name, descriptor);
  // A static field does not hide an inherited instance field from JNI, nor the other way round.
  for (const JavaClass* each = type.superclass();
       each != nullptr && declaration != nullptr && declaration->field != nullptr &&
       declaration->is(kStatic) != is_static;
       each = each->superclass()) {
    declaration = each->find(env, name, descriptor);
  }
  if (declaration == nullptr || declaration->is(kStatic) != is_static) {
    if (descriptor.starts_with('(')) {
      throw_missing_method(call, type, name, descriptor, is_static);
    }
    throw_missing_field(call, type, name, descriptor, is_static);
  }
  Member& member = call.library().members.intern(*declaration);
  if (member.access == Access::kNone) {
    note_if_held(call, class_object);
    call.access().decide(env, member, type);
  }
  return member;
}

void require_static(const Member& member, bool is_static) {
  if (member.declaration.is(kStatic) != is_static) {
    fail(Reason::kTypeMismatch, member.declaration.full_name(), is_static ? " is not static" : " is static");
  }
}

// HotSpot gives the low bytes of a field or a result. A wider access would reach a neighbouring field. No number may
// pass for a reference or the other way round, but libraries call List.add and the like with any function and drop the
// result.
[[gnu::noinline]] void require_similar_type(Call& call, const Member& member, Type used) {
  const Type declared = member.type.type();
  const bool are_primitive = used != Type::kObject && declared != Type::kObject;
  const auto is_droppable = [](Type type) { return type == Type::kVoid || type == Type::kBoolean; };
  const bool is_field = member.declaration.field != nullptr;
  const bool is_similar = is_field ? are_primitive && facts_of(used).size <= facts_of(declared).size
                                   : are_primitive || is_droppable(used) || is_droppable(declared);
  if (!is_similar) {
    fail(Reason::kTypeMismatch, member.declaration.full_name(), is_field ? " has type " : " returns ",
         member.type.name());
  }
  call.library().note(ToleratedUse::kWrongType);
}

void check_unused_class(Call& call, Untrusted<jobject> class_handle, const Member& member) {
  const Object given = call.unseal_or_null(class_handle);
  if (call.policy().log_sloppy_jni &&
      (!given || !given.is(ObjectKind::kClass) || given.denoted_type().is_primitive() ||
       !call.jni()->IsAssignableFrom(given.as_class(), member.owner().pin(call.jni()).type))) {
    call.library().note(ToleratedUse::kWrongClass);
  }
}

PinnedClass prepare_static_use(Call& call, Member& member) {
  require_access(call, member);
  if (!member.owner().is_initialized(call.jni())) {
    member.owner().initialize(call.java());
  }
  return member.owner().pin(call.jni());
}

const JavaClass& require_instantiable(Call& call, const Object& class_object) {
  const JavaClass& type = class_object.denoted_type();
  if (type.is_primitive()) {
    throw_java(call.java(), "java/lang/InstantiationException");
  }
  if (type.is(kAbstract | kInterface) || type.is_array()) {
    throw_java(call.java(), "java/lang/InstantiationException", binary_name(type.descriptor()));
  }
  if (type.extends("java.lang.Class")) {
    throw_java(call.java(), "java/lang/IllegalAccessException", type.name());
  }
  // Java counts on an enum's constants being its only instances.
  if (type.extends("java.lang.Enum")) {
    fail(Reason::kTypeMismatch, type.name(), " cannot be instantiated");
  }
  return type;
}

jboolean to_boolean(Call& call, Word word) {
  const auto value = static_cast<jboolean>(word);
  if (value > JNI_TRUE) {
    call.library().note(ToleratedUse::kNonBoolean);
  }
  return value != JNI_FALSE;
}

}  // namespace cheri_jni::boundary
