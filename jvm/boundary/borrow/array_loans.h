// Lending a primitive array's elements, and taking them back. As on HotSpot, a critical section behaves as the array
// itself and Get<Type>ArrayElements as a copy, whichever of the two it really is. All of these throw Fault.
#pragma once

#include <jni.h>

#include "jvm/boundary/call/call.h"
#include "jvm/boundary/handles/primitive_array.h"
#include "libcheri-jni/abi/array_use.h"

namespace cheri_jni::boundary {

struct LentElements {
  Word pointer;
  bool is_copy;  // As the sandbox is told.
};

// `named` is the <Type> in the JNI function's name.
[[nodiscard]] LentElements lend_elements(Call& call, const PrimitiveArray& array, Type named, abi::ArrayUse use);
[[nodiscard]] Word lend_critical(Call& call, const PrimitiveArray& array);

// The object is checked only where it is written to: HotSpot does not look at it otherwise.
void release_elements(Call& call, const Object& array, Type named, GuestPointer pointer, GuestInteger<jint> mode);
void release_critical(Call& call, const Object& array, GuestPointer pointer, GuestInteger<jint> mode);

// Get<Type>ArrayRegion and Set<Type>ArrayRegion.
enum class Direction : bool { kToSandbox, kToJava };
void copy_range(Call& call, const PrimitiveArray& array, const Range& range, Direction direction, GuestPointer pointer);

// The compiler's claim about a call of Get<Type>ArrayElements. A false one gives the sandbox no more than a critical
// section would.
inline abi::ArrayUse claimed_use(GuestInteger<std::uint8_t> use) {
  return abi::ArrayUse{use.between(0, static_cast<std::uint8_t>(abi::ArrayUse::kWrites)).value_or(0)};
}

// In bytes. With a claim, an array of up to this size is lent as a small copy even where it could be pinned.
inline constexpr std::size_t kQuickerCopiedThanPinned = 256;

// Makes a loan of a pointer that has been reserved, and of a whole array's elements in the thread's buffer.
void adopt_small_copy(Call& call, Word pointer, Type element, SharedBytes copy, abi::ArrayUse use);

}  // namespace cheri_jni::boundary
