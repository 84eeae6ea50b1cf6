// Answers that a sandbox is given before it asks. They go through the same checks as if it had.
#include "jvm/boundary/array_transfer.h"
#include "jvm/boundary/call.h"
#include "jvm/boundary/function_table.h"
#include "jvm/boundary/member_use.h"

namespace cheri_jni::boundary {
namespace {

enum class Foreseeable : std::uint8_t { kNo, kSize, kField, kRegion };

constexpr Foreseeable classify_operation(Word operation) {
  const Word index = operation - CHERI_JNI_ENV_FUNCTION;
  if (index == CHERI_JNI_SLOT(GetArrayLength).index || index == CHERI_JNI_SLOT(GetStringLength).index ||
      index == CHERI_JNI_SLOT(GetDirectBufferCapacity).index) {
    return Foreseeable::kSize;
  }
  if (index >= CHERI_JNI_SLOT(GetBooleanField).index && index <= CHERI_JNI_SLOT(GetDoubleField).index) {
    return Foreseeable::kField;
  }
  if (index >= CHERI_JNI_SLOT(GetBooleanArrayRegion).index && index <= CHERI_JNI_SLOT(GetDoubleArrayRegion).index) {
    return Foreseeable::kRegion;
  }
  return Foreseeable::kNo;
}

// A refusal would be logged, Java may want to be asked, and a volatile field must be read when the sandbox says.
bool may_read_early(Call& call, Untrusted<jfieldID> id, const Object& object) {
  constexpr jint kVolatile = 0x40;
  const MemberUse use;
  const Member& field = call.library().members.unseal(id);
  return !needs_decision(call, field) && !field.declaration.is(kVolatile) && object.is_instance_of(field.owner());
}

std::optional<Foresight> foresee_region(JNIEnv* env, const Object& array, Type element, std::span<std::byte> to) {
  const std::uint8_t element_size = facts_of(element).size;
  if (!array.is(array_of(element)) || static_cast<std::size_t>(array.array_length()) > to.size() / element_size) {
    return std::nullopt;
  }
  read_elements(env, array.as_array_of(element), element, 0, array.array_length(), to.data());
  return Foresight{.value = static_cast<Word>(array.array_length()), .element_size = element_size};
}

}  // namespace

std::optional<Foresight> Call::foresee(Word operation, Word first, Word second, std::span<std::byte> elements) {
  const Foreseeable kind = classify_operation(operation);
  if (kind == Foreseeable::kNo || thread_.locals.find(first) == nullptr) {
    return std::nullopt;
  }
  try {
    const Object object = unseal(Untrusted<jobject>(first));
    if (kind == Foreseeable::kRegion) {
      return foresee_region(env_, object, function_for(operation).type, elements);
    }
    if (kind == Foreseeable::kField && !may_read_early(*this, Untrusted<jfieldID>(second), object)) {
      return std::nullopt;
    }
    return Foresight{serve(*guest_, operation, {first, second, 0, 0, 0}), kind == Foreseeable::kSize};
  } catch (const Fault&) {
    return std::nullopt;  // The sandbox has done nothing wrong yet.
  }
}

}  // namespace cheri_jni::boundary
