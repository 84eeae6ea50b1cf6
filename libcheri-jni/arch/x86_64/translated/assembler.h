// Writes x86-64 instructions from their fields. Zydis's encoder searches its tables for each one, which is too slow.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <span>

#include "libcheri-jni/arch/x86_64/translated/state.h"

namespace cheri_jni::translator {

constexpr std::uint8_t kNoRegister = 16;

enum class Segment : std::uint8_t { kNone = 0, kFs = 0x64, kGs = 0x65 };

// What ModRM's r/m field names.
struct Operand {
  bool is_memory = true;
  std::uint8_t base = kNoRegister;  // Or the register.
  std::uint8_t index = kNoRegister;
  std::uint8_t shift = 0;
  Segment segment = Segment::kNone;
  bool is_narrow = false;  // The address has 32 bits.
  std::int32_t displacement = 0;
};

constexpr Operand in_register(std::uint8_t number) { return {.is_memory = false, .base = number}; }
constexpr Operand at(std::uint8_t base, std::int32_t displacement = 0) {
  return {.base = base, .displacement = displacement};
}

// The rest of an instruction, but for its immediate.
struct Opcode {
  enum Trait : std::uint8_t { kWide = 1, kRex = 2, kData16 = 4, kLock = 8, kVex = 16, kLong = 32, kNoModRm = 64 };

  std::uint8_t byte;
  std::uint8_t traits = 0;
  std::uint8_t map = 0;     // 1 to 3 for 0f, 0f 38 and 0f 3a.
  std::uint8_t prefix = 0;  // f2 or f3. With VEX, its pp field.
};

constexpr Opcode kStore = {0x89, Opcode::kWide};
constexpr Opcode kLoad = {0x8b, Opcode::kWide};
constexpr Opcode kLoad32 = {0x8b};
constexpr Opcode kLea = {0x8d, Opcode::kWide};
constexpr Opcode kLea32 = {0x8d};

class Assembler {
 public:
  [[nodiscard]] std::uint16_t size() const { return size_; }
  [[nodiscard]] std::span<const std::uint8_t> code() const { return {bytes_.data(), size_}; }
  void clear() { size_ = 0; }

  void bytes(std::initializer_list<std::uint8_t> more) {
    for (const std::uint8_t byte : more) {
      bytes_[size_++] = byte;
    }
  }

  // Of at most 8 bytes.
  void value(std::uint64_t number, unsigned size) {
    std::memcpy(&bytes_[size_], &number, sizeof number);
    size_ += size;
  }
  void change(std::uint16_t offset, std::uint32_t number, unsigned size) {
    std::memcpy(&bytes_[offset], &number, size);
  }

  // Without ModRM, the operand's register is added to the opcode.
  void emit(Opcode opcode, std::uint8_t reg, const Operand& operand, std::uint8_t vvvv = 0);

  void move(std::uint8_t to, std::uint64_t number);
  void pad(unsigned size);

 private:
  void address(std::uint8_t reg, const Operand& operand);

  // No `size_` can index outside. A block that wrapped would be nonsense for the verifier to judge.
  std::array<std::uint8_t, (1 << 16) + sizeof(std::uint64_t)> bytes_;
  std::uint16_t size_ = 0;
};

}  // namespace cheri_jni::translator
