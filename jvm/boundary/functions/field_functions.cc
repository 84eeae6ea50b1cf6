// Get<Type>Field, Set<Type>Field and their static forms. Each line is a check: see checks/members.h and
// checks/fields.h.
#include "jvm/boundary/checks/fields.h"
#include "jvm/boundary/functions/function_table.h"

namespace cheri_jni::boundary {
namespace {

Word get_field(Call& call, Type type, Untrusted<jobject> handle, Untrusted<jfieldID> id) {
  const Field field = call.unseal(id);
  const Object object = call.unseal(handle);
  const InstanceMember<jfieldID> typed(call, field, type);
  const BoundMember bound(typed, object);
  return read_field(call, UsableField(call, bound));
}

void set_field(Call& call, Type type, Untrusted<jobject> handle, Untrusted<jfieldID> id, Untrusted<jvalue> value) {
  const Field field = call.unseal(id);
  const Object object = call.unseal(handle);
  const InstanceMember<jfieldID> typed(call, field, type);
  const BoundMember bound(typed, object);
  const UsableField usable(call, bound);
  const WritableField writable(call, usable);
  write_field(call, FieldValue(call, writable, value));
}

Word get_static_field(Call& call, Type type, Untrusted<jobject> class_handle, Untrusted<jfieldID> id) {
  const StaticMember<jfieldID> typed(call, call.unseal(id), type);
  unseal_unused_class(call, class_handle, *typed.member);
  return read_field(call, UsableField(call, typed));
}

void set_static_field(Call& call, Type type, Untrusted<jobject> class_handle, Untrusted<jfieldID> id,
                      Untrusted<jvalue> value) {
  const StaticMember<jfieldID> typed(call, call.unseal(id), type);
  unseal_unused_class(call, class_handle, *typed.member);
  const UsableField usable(call, typed);
  const WritableField writable(call, usable);
  write_field(call, FieldValue(call, writable, value));
}

}  // namespace

void add_field_functions(FunctionTable& table) {
#define CHERI_JNI_ADD(Name, ...)                                                         \
  table.add<get_field>(CHERI_JNI_SLOT(Get##Name##Field)).of(Type::k##Name);              \
  table.add<set_field>(CHERI_JNI_SLOT(Set##Name##Field)).of(Type::k##Name);              \
  table.add<get_static_field>(CHERI_JNI_SLOT(GetStatic##Name##Field)).of(Type::k##Name); \
  table.add<set_static_field>(CHERI_JNI_SLOT(SetStatic##Name##Field)).of(Type::k##Name);
  CHERI_JNI_EACH_PRIMITIVE(CHERI_JNI_ADD)
  CHERI_JNI_ADD(Object)
#undef CHERI_JNI_ADD
}

}  // namespace cheri_jni::boundary
