// Get<Type>Field, Set<Type>Field and their static forms.
#include <bit>
#include <cstring>

#include "jvm/boundary/call/call.h"
#include "jvm/boundary/checks/members.h"
#include "jvm/boundary/functions/function_table.h"

namespace cheri_jni::boundary {
namespace {

// `target` is the class of a static field.
Word read_field(Call& call, const Member& field, jobject target) {
  JNIEnv* env = call.jni();
  jfieldID id = field.declaration.field;
  const bool is_static = field.declaration.is(kStatic);
  auto* type = static_cast<jclass>(target);
  jvalue value{.j = 0};
  switch (field.type.type()) {
#define CHERI_JNI_CASE(Name, c_type, member)                                                              \
  case Type::k##Name:                                                                                     \
    value.member = is_static ? env->GetStatic##Name##Field(type, id) : env->Get##Name##Field(target, id); \
    return std::bit_cast<Word>(value);
    CHERI_JNI_EACH_PRIMITIVE(CHERI_JNI_CASE)
#undef CHERI_JNI_CASE
    default:
      return call.seal(is_static ? env->GetStaticObjectField(type, id) : env->GetObjectField(target, id),
                       {.kind = field.type.kind()});
  }
}

// The JIT compiles the values of trusted fields into code, so no grant makes writing them safe. It trusts no other
// final field, and sqlite-jdbc writes some.
void check_final_write(Call& call, const Member& field) {
  const JavaClass& owner = field.owner();
  if (field.declaration.is(kStatic) || owner.is_in_jdk() || owner.is_hidden() || owner.extends("java.lang.Record")) {
    fail(Reason::kAccessDenied, field.declaration.full_name(), " is final, and the JVM trusts it not to change");
  }
  call.library().note(ToleratedUse::kFinalWrite);
}

// What the field holds once a narrower function has written its low bytes.
[[gnu::noinline]] Word merge_low_bytes(Call& call, const Member& field, jobject target, Type used, Word word) {
  Word merged = read_field(call, field, target);
  std::memcpy(&merged, &word, facts_of(used).size);
  return merged;
}

void write_field(Call& call, Member& field, jobject target, Type used, Untrusted<jvalue> word) {
  if (field.declaration.is(kFinal)) {
    check_final_write(call, field);
  }
  if (field.owner().is_in_jdk() && !field.declaration.is(kPublic | kProtected)) {
    fail(Reason::kAccessDenied, field.declaration.full_name(),
         " is private to the JDK, and no grant lets it be written");
  }
  JNIEnv* env = call.jni();
  jfieldID id = field.declaration.field;
  const bool is_static = field.declaration.is(kStatic);
  auto* type = static_cast<jclass>(target);
  const bool is_whole = facts_of(used).size == facts_of(field.type.type()).size;
  auto value =
      std::bit_cast<jvalue>(is_whole ? word.unchecked() : merge_low_bytes(call, field, target, used, word.unchecked()));
  if (field.type.type() == Type::kBoolean && value.z > JNI_TRUE) {
    call.library().note(ToleratedUse::kNonBoolean);
    value.z &= 1;  // As HotSpot does for fields.
  }
  switch (field.type.type()) {
#define CHERI_JNI_CASE(Name, c_type, member)                               \
  case Type::k##Name:                                                      \
    return is_static ? env->SetStatic##Name##Field(type, id, value.member) \
                     : env->Set##Name##Field(target, id, value.member);
    CHERI_JNI_EACH_PRIMITIVE(CHERI_JNI_CASE)
#undef CHERI_JNI_CASE
    default:
      const Object object = call.unseal_or_null(Untrusted<jobject>(word.unchecked()));
      call.require_type(object, field.type, field.owner());
      return is_static ? env->SetStaticObjectField(type, id, object.get())
                       : env->SetObjectField(target, id, object.get());
  }
}

jobject check_instance_field(Call& call, const Object& object, Member& field, Type type) {
  require_static(field, false);
  require_usable_as(call, field, type);
  jobject target = object.as_instance_of(field.owner());
  require_access(call, field);
  return target;
}

PinnedClass check_static_field(Call& call, Untrusted<jobject> class_handle, Member& field, Type type) {
  require_static(field, true);
  require_usable_as(call, field, type);
  check_unused_class(call, class_handle, field);
  return prepare_static_use(call, field);
}

Word get_field(Call& call, Type type, Untrusted<jobject> handle, Untrusted<jfieldID> id) {
  Member& field = call.library().members.unseal(id);
  const Object object = call.unseal(handle);
  return read_field(call, field, check_instance_field(call, object, field, type));
}

void set_field(Call& call, Type type, Untrusted<jobject> handle, Untrusted<jfieldID> id, Untrusted<jvalue> value) {
  Member& field = call.library().members.unseal(id);
  const Object object = call.unseal(handle);
  write_field(call, field, check_instance_field(call, object, field, type), type, value);
}

Word get_static_field(Call& call, Type type, Untrusted<jobject> class_handle, Untrusted<jfieldID> id) {
  Member& field = call.library().members.unseal(id);
  return read_field(call, field, check_static_field(call, class_handle, field, type).type);
}

void set_static_field(Call& call, Type type, Untrusted<jobject> class_handle, Untrusted<jfieldID> id,
                      Untrusted<jvalue> value) {
  Member& field = call.library().members.unseal(id);
  write_field(call, field, check_static_field(call, class_handle, field, type).type, type, value);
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
