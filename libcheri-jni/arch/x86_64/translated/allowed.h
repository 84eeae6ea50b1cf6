// The verifier's allow-list of instructions and operand forms.
#pragma once

#include <cstdint>
#include <span>

namespace cheri_jni::translator {

enum class Flow : std::uint8_t { kNext, kBranch, kJump, kCall, kReturn };

enum class Access : std::uint8_t {
  kNone,
  kNarrow,  // gs:[any 32-bit address]
  kMasked,  // gs:[base + displacement]
  kInside,  // [base + displacement]
  kSlot,    // fs:[displacement]
  kString,  // [rsi], [rdi] or both
};

// The instructions that teach the verifier something.
enum class Operation : std::uint8_t {
  kOther,
  kExtendByte,  // movzx r32, r/m8
  kMove32,      // mov r32, r32
  kMask,        // and r64, [memory], or pext r64, r64, [memory]
  kLoad,        // mov r64, [memory]
  kAdd,         // add r64, [memory]
  kSum,         // lea r64, [base + index + displacement]
};

// All that matters of an instruction but the value of its displacement.
struct Shape {
  static constexpr std::uint8_t kNoRegister = 16;

  const char* objection = nullptr;
  std::uint8_t length = 0;
  std::uint8_t fixed_length = 0;       // Before the displacement and the immediate.
  std::uint8_t displacement_size = 0;  // A memory operand's, or a branch's.
  Flow flow = Flow::kNext;
  Operation operation = Operation::kOther;
  Access access = Access::kNone;
  std::uint8_t access_size = 0;
  bool uses_x87 = false;
  std::uint8_t base = kNoRegister;
  std::uint8_t index = kNoRegister;
  std::uint8_t bit_number = kNoRegister;  // Of a bit test in memory, where it adds to the address.
  std::uint16_t written = 0;              // One bit for each general register.
  std::uint16_t pointers = 0;             // The same, for Access::kString.
};

// Of the instruction that `code` starts with.
Shape shape_of(std::span<const std::uint8_t> code);

}  // namespace cheri_jni::translator
