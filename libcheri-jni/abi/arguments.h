// A call's arguments and result, laid out as the processor's convention passes them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "libcheri-jni/arch/convention/argument_registers.h"

namespace cheri_jni::abi {

using arch::kFloatRegisters;
using arch::kIntegerRegisters;
inline constexpr std::size_t kMaximumStackWords = 256;

struct Arguments {
  std::uint64_t integers[kIntegerRegisters];
  std::uint64_t floats[kFloatRegisters];
  const std::uint64_t* stack;
  std::size_t stack_words;
};

// Returned in two registers. Only the one that the signature names has a meaning.
struct Result {
  std::uint64_t integer;
  double floating;
};

// A signature is a string: the result's letter, then one for each parameter. "illli" is sumArray's.
inline constexpr char kVoid = 'v';
inline constexpr char kInteger = 'i';  // 32 bits or fewer. A callee assumes nothing about the register's other bits.
inline constexpr char kLong = 'l';     // 64 bits, or a pointer.
inline constexpr char kFloat = 'f';
inline constexpr char kDouble = 'd';

}  // namespace cheri_jni::abi
