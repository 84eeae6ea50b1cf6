#include "jvm/boundary/resources/array_transfer.h"

#include <algorithm>
#include <cstring>

#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/support/changes.h"

namespace cheri_jni::boundary {
namespace {

constexpr std::size_t kBlockSize = 1024;

// Compiled Java code assumes that a boolean is 0 or 1, and may use one as an index. `from` is read once.
void write_booleans(JNIEnv* env, jbooleanArray array, jsize start, jsize count, const std::byte* from) {
  jboolean block[kBlockSize];
  for (jsize done = 0; done < count;) {
    const jsize step = std::min<jsize>(count - done, kBlockSize);
    std::transform(from + done, from + done + step, block, [](std::byte each) { return each != std::byte{0}; });
    env->SetBooleanArrayRegion(array, start + done, step, block);
    done += step;
  }
}

// As carry_changes, with the same care.
[[gnu::noinline]] void carry_booleans(const std::byte* from, std::byte* agreed, std::byte* to, std::size_t size) {
  std::byte block[kBlockSize];
  for (std::size_t offset = 0; offset < size; offset += kBlockSize) {
    const std::size_t step = std::min(size - offset, kBlockSize);
    std::transform(from + offset, from + offset + step, block,
                   [](std::byte each) { return std::byte{each != std::byte{0}}; });
    carry_changes(block, agreed + offset, to + offset, step);
  }
}

std::byte* hold_elements(JNIEnv* env, jarray array) {
  void* elements = env->GetPrimitiveArrayCritical(array, nullptr);
  if (elements == nullptr) {
    fail(Reason::kLimitExceeded, "the JVM could not hold an array to compare it with its copy");
  }
  return static_cast<std::byte*>(elements);
}

}  // namespace

void read_elements(JNIEnv* env, jarray array, Type element, jsize start, jsize count, std::byte* to) {
  switch (element) {
#define CHERI_JNI_CASE(Name, c_type, member)                                            \
  case Type::k##Name:                                                                   \
    return env->Get##Name##ArrayRegion(static_cast<c_type##Array>(array), start, count, \
                                       reinterpret_cast<decltype(jvalue::member)*>(to));
    CHERI_JNI_EACH_PRIMITIVE(CHERI_JNI_CASE)
#undef CHERI_JNI_CASE
    default:
      return;
  }
}

void write_elements(JNIEnv* env, jarray array, Type element, jsize start, jsize count, const std::byte* from) {
  if (element == Type::kBoolean) {
    write_booleans(env, static_cast<jbooleanArray>(array), start, count, from);
    return;
  }
  switch (element) {
#define CHERI_JNI_CASE(Name, c_type, member)                                            \
  case Type::k##Name:                                                                   \
    return env->Set##Name##ArrayRegion(static_cast<c_type##Array>(array), start, count, \
                                       reinterpret_cast<const c_type*>(from));
    CHERI_JNI_EACH_PRIMITIVE(CHERI_JNI_CASE)
#undef CHERI_JNI_CASE
    default:
      return;
  }
}

void refresh(SharedBytes to, const std::byte* from) {
  for (std::size_t offset = 0; offset < to.size(); offset += kBlockSize) {
    const std::size_t size = std::min(to.size() - offset, kBlockSize);
    if (std::memcmp(&to.unchecked()[offset], from + offset, size) != 0) {
      std::memcpy(&to.unchecked()[offset], from + offset, size);
    }
  }
}

void refresh_elements(JNIEnv* env, jarray array, Type element, SharedBytes to) {
  alignas(jlong) std::byte buffer[8 * kBlockSize];
  const std::size_t element_size = facts_of(element).size;
  for (std::size_t offset = 0; offset < to.size(); offset += sizeof(buffer)) {
    const SharedBytes piece = to.subspan(offset, std::min(to.size() - offset, sizeof(buffer)));
    read_elements(env, array, element, static_cast<jsize>(offset / element_size),
                  static_cast<jsize>(piece.size() / element_size), buffer);
    refresh(piece, buffer);
  }
}

void write_changes(JNIEnv* env, jarray array, Type element, std::size_t start, SharedBytes current,
                   std::byte* original) {
  constexpr std::size_t kStep = 8 * kBlockSize;
  const std::byte* from = current.unchecked().data();
  const std::size_t size = current.size();
  std::size_t offset = 0;
  while (offset < size && std::memcmp(from + offset, original + offset, std::min(size - offset, kStep)) == 0) {
    offset += kStep;
  }
  if (offset >= size) {
    return;
  }
  std::byte* elements = hold_elements(env, array);
  if (element == Type::kBoolean) {
    carry_booleans(from + offset, original + offset, elements + start + offset, size - offset);
  } else {
    carry_changes(from + offset, original + offset, elements + start + offset, size - offset);
  }
  env->ReleasePrimitiveArrayCritical(array, elements, 0);
}

void read_changes(JNIEnv* env, jarray array, std::size_t start, SharedBytes current, std::byte* original) {
  std::byte* elements = hold_elements(env, array);
  carry_changes(elements + start, original, current.unchecked().data(), current.size());
  env->ReleasePrimitiveArrayCritical(array, elements, JNI_ABORT);
}

void write_bytes(JNIEnv* env, jarray array, Type element, SharedBytes from) {
  const std::size_t element_size = facts_of(element).size;
  const auto whole = static_cast<jsize>(from.size() / element_size);
  write_elements(env, array, element, 0, whole, from.unchecked().data());
  if (const std::span rest = from.unchecked().subspan(whole * element_size); !rest.empty()) {
    alignas(jlong) std::byte last[sizeof(jlong)];
    read_elements(env, array, element, whole, 1, last);
    std::ranges::copy(rest, last);
    write_elements(env, array, element, whole, 1, last);
  }
}

}  // namespace cheri_jni::boundary
