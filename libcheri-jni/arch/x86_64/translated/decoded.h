// A guest's instruction, as Zydis describes it.
#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <cstdint>
#include <span>

namespace cheri_jni::translator {

struct Decoded : ZydisDecodedInstruction {
  explicit Decoded(std::span<const std::uint8_t> code) : ZydisDecodedInstruction() {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    // These are no-ops where the feature is off, as it is for a guest.
    for (const ZydisDecoderMode mode : {ZYDIS_DECODER_MODE_MPX, ZYDIS_DECODER_MODE_CET, ZYDIS_DECODER_MODE_CLDEMOTE}) {
      ZydisDecoderEnableMode(&decoder, mode, ZYAN_FALSE);
    }
    ZydisDecoderContext context;
    status = code.empty() ? ZYDIS_STATUS_NO_MORE_DATA
                          : ZydisDecoderDecodeInstruction(&decoder, &context, code.data(), code.size(), this);
    if (is_valid()) {
      status = ZydisDecoderDecodeOperands(&decoder, &context, this, operands.data(), operand_count);
    }
  }

  [[nodiscard]] bool is_valid() const { return ZYAN_SUCCESS(status); }
  [[nodiscard]] bool has(ZydisInstructionAttributes attribute) const { return (attributes & attribute) != 0; }
  [[nodiscard]] std::span<const ZydisDecodedOperand> all_operands() const { return {operands.data(), operand_count}; }

  ZyanStatus status;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands{};
};

// 0 to 15, or -1 for any other kind of register.
inline int general_number(ZydisRegister name) {
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? whole - ZYDIS_REGISTER_RAX : -1;
}

}  // namespace cheri_jni::translator
