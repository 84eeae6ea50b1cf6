// What the compiler has found out about a call of Get<Type>ArrayElements. It is the call's third word, and part of the
// .sandbox format. A false claim gives the sandbox no more than a critical section would.
#pragma once

#include <cstdint>

namespace cheri_jni::abi {

// With either claim, the pointer stays within its call and thread, and is not used once other code may have run.
enum class ArrayUse : std::uint8_t {
  kUnknown = 0,
  kReads = 1,   // The elements are never written.
  kWrites = 2,  // Every write is released to the array before anything else can read that.
};

}  // namespace cheri_jni::abi
