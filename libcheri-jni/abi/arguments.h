// A call's arguments and result, laid out as the System V x86-64 convention passes them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cheri_jni::abi {

inline constexpr std::size_t kIntegerRegisters = 6;
inline constexpr std::size_t kFloatRegisters = 8;
inline constexpr std::size_t kMaximumStackWords = 256;

struct Arguments {
  std::uint64_t integers[kIntegerRegisters];  // rdi, rsi, rdx, rcx, r8, r9
  std::uint64_t floats[kFloatRegisters];      // The low halves of xmm0 to xmm7.
  const std::uint64_t* stack;
  std::size_t stack_words;
};

// Returned in rax and xmm0. Only the one that the signature names has a meaning.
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
