// What a pointer names, for fault messages and for <cheriintrin.h>.
#pragma once

#include <cstdint>

#include "libcheri-jni/untrusted.h"

namespace cheri_jni::capability {

enum class Kind : std::uint8_t {
  kNothing,
  kGlobal,
  kLocal,
  kAllocation,   // From malloc.
  kThreadLocal,  // One thread's copy of a variable.
  kCopiedLoan,
  kFixedLoan,
  kInPlaceLoan,
  kNarrowed,
};

// The latest object to have had a slot.
struct Object {
  Kind kind = Kind::kNothing;
  bool is_live = false;
  std::uint8_t element_size = 0;  // Of a loan.
  std::uint32_t size = 0;
  Word start = 0;
  const char* name = nullptr;  // Of a global, or of a loan's elements.
};

}  // namespace cheri_jni::capability
