// A guest's instruction, as the translator needs it.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "libcheri-jni/arch/x86_64/translated/assembler.h"
#include "libcheri-jni/arch/x86_64/translated/known_instructions.h"

namespace cheri_jni::translator {

constexpr std::size_t kLongestInstruction = 15;

enum class Kind : std::uint8_t {
  kPlain,  // Copied, with its operands changed.
  kNothing,
  kLoadAddress,
  kPushMemory,
  kPopMemory,
  kLeave,
  kString,
  kBitTest,  // In memory, with the bit's number in a register.
  kGather,
  kBranch,
  kCountedBranch,  // loop, jrcxz and their kind.
  kCall,
  kIndirectCall,

  // These do not go on to the next instruction's translation.
  kJump,
  kIndirectJump,
  kReturn,
  kSystemCall,
  kHostCall,
  kEmulated,  // Or refused.
};

// All that follows from the bytes before the displacement and the immediate. A push or a pop has the form of the move
// that it makes.
struct Form {
  enum Field : std::uint8_t { kReg = 1, kRm = 2, kVvvv = 4 };
  enum class Base : std::uint8_t { kRegister, kRip, kAbsolute };

  Kind kind = Kind::kEmulated;
  std::uint8_t length = 1;
  std::uint8_t displacement_size = 0;
  std::uint8_t immediate_size = 0;
  Opcode opcode = {0};
  Operand operand = in_register(0);
  Base base = Base::kRegister;
  std::uint8_t reg = 0;
  std::uint8_t vvvv = 0;
  std::uint8_t general_fields = 0;  // Those that name general registers.
  std::int8_t stack_change = 0;
  bool has_high_byte = false;  // ah and its kind, which cannot have a REX prefix.
  bool writes_memory = false;
  bool uses_x87 = false;

  // One bit for each general register. The first three leave out the address of `operand`.
  std::uint16_t used = 0;
  std::uint16_t read = 0;
  std::uint16_t written = 0;
  std::uint16_t in_address = 0;

  std::uint16_t flags_read = 0;
  std::uint16_t flags_replaced = 0;
};

struct Instruction : Form {
  std::uint64_t address;
  std::uint64_t target;  // Of a direct branch, or of an operand whose base is no register.
  std::int64_t immediate;
  std::array<std::uint8_t, kLongestInstruction> bytes;

  [[nodiscard]] std::uint64_t next() const { return address + length; }
  [[nodiscard]] bool falls_through() const { return kind < Kind::kJump; }
  [[nodiscard]] bool is_direct_branch() const {
    return kind == Kind::kBranch || kind == Kind::kCountedBranch || kind == Kind::kJump;
  }
};

class Decoder {
 public:
  // False if `code` ends too soon. What is no instruction is Kind::kEmulated.
  bool decode(std::span<const std::uint8_t> code, std::uint64_t address, Instruction& instruction);

 private:
  bool learn_form(std::span<const std::uint8_t> code, Form& form);

  KnownInstructions<Form> known_;
};

}  // namespace cheri_jni::translator
