#include "jvm/boundary/checks/fields.h"

#include <bit>
#include <cstring>

#include "jvm/boundary/call_watcher.h"

namespace cheri_jni::boundary {
namespace {

// What the field holds once a narrower function has written its low bytes.
[[gnu::noinline]] Word merge_low_bytes(Call& call, const UsableField& field, Word word) {
  Word merged = read_field(call, field);
  std::memcpy(&merged, &word, facts_of(field.used).size);
  return merged;
}

[[gnu::always_inline]] inline Word read_as_it_is(Call& call, const UsableField& field) {
  JNIEnv* env = call.jni();
  jfieldID id = jvm_id(field.member);
  jobject object = field.receiver();
  jclass type = field.static_owner();
  jvalue value{.j = 0};
  switch (field.member->type.type()) {
#define CHERI_JNI_CASE(Name, c_type, letter)                                                                    \
  case Type::k##Name:                                                                                           \
    value.letter = type != nullptr ? env->GetStatic##Name##Field(type, id) : env->Get##Name##Field(object, id); \
    return std::bit_cast<Word>(value);
    CHERI_JNI_EACH_PRIMITIVE(CHERI_JNI_CASE)
#undef CHERI_JNI_CASE
    default:
      return call.seal(type != nullptr ? env->GetStaticObjectField(type, id) : env->GetObjectField(object, id),
                       {.kind = field.member->type.kind()});
  }
}

// Tells the call's watcher, if it has one, and gives that if the field is a long.
[[gnu::always_inline]] inline CallWatcher* watcher_of_access(Call& call, const UsableField& field, bool is_write) {
  CallWatcher* watcher = CallWatcher::of(call.context().interface);
  if (watcher == nullptr) [[likely]] {
    return nullptr;
  }
  watcher->touch(jvm_id(field.member), is_write);
  return field.member->type.type() == Type::kLong ? watcher : nullptr;
}

}  // namespace

Word read_field(Call& call, const UsableField& field) {
  const Word value = read_as_it_is(call, field);
  if (CallWatcher* watcher = watcher_of_access(call, field, false)) [[unlikely]] {
    return watcher->take(static_cast<jlong>(value), field.static_owner() != nullptr ? nullptr : field.receiver(),
                         jvm_id(field.member));
  }
  return value;
}

// The JIT compiles the values of trusted final fields into code, so no grant makes writing them safe. It trusts no
// other final field, and real libraries write some.
[[gnu::always_inline]] WritableField::WritableField(Call& call, const UsableField& usable) : field(usable) {
  const Declaration& declaration = field.member->declaration;
  const JavaClass& owner = *declaration.owner;
  if (declaration.is(kFinal)) [[unlikely]] {
    if (declaration.is(kStatic) || owner.is_in_jdk() || owner.is_hidden() || owner.extends("java.lang.Record")) {
      fail(Reason::kAccessDenied, declaration.full_name(), " is final, and the JVM trusts it not to change");
    }
    call.log().note(ToleratedUse::kFinalWrite);
  }
}

[[gnu::always_inline]] FieldValue::FieldValue(Call& call, const WritableField& writable, Untrusted<jvalue> word)
    : field_(writable.field),
      object_(field_.used == Type::kObject ? call.unseal_or_null(Untrusted<jobject>(word.unchecked())) : Object()) {
  const DeclaredType& type = field_.member->type;
  if (field_.used == Type::kObject) {
    value_.l = TypedReference(call, object_, type, field_.member->owner()).get();
  } else {
    const bool is_whole = facts_of(field_.used).size == facts_of(type.type()).size;
    value_ = std::bit_cast<jvalue>(is_whole ? word.unchecked() : merge_low_bytes(call, field_, word.unchecked()));
  }
  if (CallWatcher* watcher = watcher_of_access(call, field_, true)) [[unlikely]] {
    watcher->give(value_.j);
  }
  if (type.type() == Type::kBoolean && value_.z > JNI_TRUE) {
    call.log().note(ToleratedUse::kNonBoolean);
    value_.z &= 1;  // As HotSpot does for fields.
  }
  if (field_.member->access == Access::kChecked || field_.member->owner().is_in_jdk()) [[unlikely]] {
    lock_ = call.access().require_write(call.java(), *field_.member, field_.receiver(), value_);
  }
}

void write_field(Call& call, const FieldValue& checked) {
  JNIEnv* env = call.jni();
  const UsableField& field = checked.field();
  jfieldID id = jvm_id(field.member);
  jobject object = field.receiver();
  jclass type = field.static_owner();
  switch (field.member->type.type()) {
#define CHERI_JNI_CASE(Name, c_type, letter)                                             \
  case Type::k##Name:                                                                    \
    return type != nullptr ? env->SetStatic##Name##Field(type, id, checked.get().letter) \
                           : env->Set##Name##Field(object, id, checked.get().letter);
    CHERI_JNI_EACH_PRIMITIVE(CHERI_JNI_CASE)
    CHERI_JNI_CASE(Object, jobject, l)
#undef CHERI_JNI_CASE
    case Type::kVoid:
      return;
  }
}

}  // namespace cheri_jni::boundary
