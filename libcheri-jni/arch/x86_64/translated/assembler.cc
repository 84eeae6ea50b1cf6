#include "libcheri-jni/arch/x86_64/translated/assembler.h"

#include <algorithm>

namespace cheri_jni::translator {

void Assembler::emit(Opcode opcode, std::uint8_t reg, const Operand& operand, std::uint8_t vvvv) {
  const auto has = [&](Opcode::Trait trait) { return (opcode.traits & trait) != 0; };
  const auto put = [this](unsigned byte) { value(byte, 1); };
  if (operand.segment != Segment::kNone) {
    put(static_cast<unsigned>(operand.segment));
  }
  if (operand.is_narrow) {
    put(0x67);
  }
  const unsigned extensions = (reg & 8) >> 1 | (operand.index & 8) >> 2 | (operand.base & 8) >> 3;
  if (has(Opcode::kVex)) {
    const unsigned last = (~vvvv & 15) << 3 | (has(Opcode::kLong) ? 4 : 0) | opcode.prefix;
    if (opcode.map == 1 && (extensions & 3) == 0 && !has(Opcode::kWide)) {
      put(0xc5);
      put((~extensions & 4) << 5 | last);
    } else {
      put(0xc4);
      put((~extensions & 7) << 5 | opcode.map);
      put((has(Opcode::kWide) ? 0x80 : 0) | last);
    }
  } else {
    value(0x66, has(Opcode::kData16) ? 1 : 0);
    value(0xf0, has(Opcode::kLock) ? 1 : 0);
    value(opcode.prefix, opcode.prefix != 0 ? 1 : 0);
    if (extensions != 0 || has(Opcode::kWide) || has(Opcode::kRex)) {
      put(0x40 | (has(Opcode::kWide) ? 8 : 0) | extensions);
    }
    value(opcode.map == 2 ? 0x380f : 0x3a0f, std::min<unsigned>(opcode.map, 2));
  }

  if (has(Opcode::kNoModRm)) {
    put(opcode.byte | (operand.base & 7));
    return;
  }
  put(opcode.byte);
  if (operand.is_memory) {
    address(reg, operand);
  } else {
    put(0xc0 | (reg & 7) << 3 | (operand.base & 7));
  }
}

void Assembler::address(std::uint8_t reg, const Operand& operand) {
  constexpr unsigned kUsesSib = 4;
  constexpr unsigned kNoBase = 5;
  const bool has_base = operand.base != kNoRegister;
  const bool has_index = operand.index != kNoRegister;
  const unsigned base = has_base ? operand.base & 7 : kNoBase;
  unsigned mode = 0;
  if (has_base && (operand.displacement != 0 || base == kNoBase)) {
    mode = operand.displacement == static_cast<std::int8_t>(operand.displacement) ? 1 : 2;
  }
  const bool needs_sib = has_index || !has_base || base == kUsesSib;
  value(mode << 6 | (reg & 7) << 3 | (needs_sib ? kUsesSib : base), 1);
  if (needs_sib) {
    value(operand.shift << 6 | (has_index ? operand.index & 7 : kUsesSib) << 3 | base, 1);
  }
  value(operand.displacement, mode == 2 || !has_base ? 4 : mode);
}

void Assembler::move(std::uint8_t to, std::uint64_t number) {
  const bool is_wide = number > UINT32_MAX;
  emit({0xb8, static_cast<std::uint8_t>(Opcode::kNoModRm | (is_wide ? Opcode::kWide : 0))}, 0, in_register(to));
  value(number, is_wide ? 8 : 4);
}

void Assembler::pad(unsigned size) {
  constexpr std::array<std::uint64_t, 9> kNops = {0,        0x90,       0x9066,   0x1f0f,  0x401f0f,
                                                  0x441f0f, 0x441f0f66, 0x801f0f, 0x841f0f};
  for (unsigned piece = 0; size != 0; size -= piece) {
    piece = std::min(size, 8U);
    value(kNops[piece], piece);
  }
}

}  // namespace cheri_jni::translator
