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

}  // namespace cheri_jni::boundary
