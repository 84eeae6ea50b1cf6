#include "jvm/boundary/checks/members.h"

namespace cheri_jni::boundary {

void note_if_held(Call& call, const Object& class_object) {
  if (class_object.facts().is_class_of_held_object) {
    call.access().add_held_class(call.java(), class_object.denoted_class());
  }
}

void fail_for_staticness(const Member& member) {
  fail(Reason::kTypeMismatch, member.declaration.full_name(),
       member.declaration.is(kStatic) ? " is static" : " is not static");
}

// HotSpot gives the low bytes of a field or a result. A wider access would reach a neighbouring field. No number may
// pass for a reference or the other way round, but libraries call List.add and the like with any function and drop the
// result.
[[gnu::noinline]] void require_similar_type(Call& call, const Member& member, Type used) {
  const Type declared = member.type.type();
  const bool are_primitive = used != Type::kObject && declared != Type::kObject;
  const auto is_droppable = [](Type type) { return type == Type::kVoid || type == Type::kBoolean; };
  const bool is_field = member.declaration.is_field();
  const bool is_similar = is_field ? are_primitive && facts_of(used).size <= facts_of(declared).size
                                   : are_primitive || is_droppable(used) || is_droppable(declared);
  if (!is_similar) {
    fail(Reason::kTypeMismatch, member.declaration.full_name(), is_field ? " has type " : " returns ",
         member.type.name());
  }
  call.log().note(ToleratedUse::kWrongType);
}

void unseal_unused_class(Call& call, Untrusted<jobject> class_handle, const Member& member) {
  const Object given = call.unseal_or_null(class_handle);
  if (call.policy().log_sloppy_jni &&
      (!given || !given.is(ObjectKind::kClass) || given.denoted_type().is_primitive() ||
       !call.jni()->IsAssignableFrom(given.as_class(), member.owner().pin(call.jni()).type))) {
    call.log().note(ToleratedUse::kWrongClass);
  }
}

TypedReference::TypedReference(Call& call, const Object& object, const DeclaredType& type, const JavaClass& user)
    : object_(object.get()) {
  if (!object || type.admits_any_object()) {
    return;
  }
  if (type.kind() == ObjectKind::kUnknown || type.kind() == ObjectKind::kObjectArray) {
    const JavaClass* expected = type.resolved();
    object_ = object.as_instance_of(expected != nullptr ? *expected : type.resolve(call.java(), user));
  } else if (!object.is(type.kind())) {
    object.fail_as_not(type.name());
  }
}

}  // namespace cheri_jni::boundary
