#include "libcheri-jni/arch/x86_64/translated/allowed.h"

#include <Zydis/Zydis.h>

#include <algorithm>
#include <array>
#include <initializer_list>

namespace cheri_jni::translator {
namespace {

using DecodedOperands = std::span<const ZydisDecodedOperand>;

template <typename T>
bool is_among(T value, std::initializer_list<T> list) {
  return std::ranges::find(list, value) != list.end();
}

bool is_allowed(const ZydisDecodedInstruction& instruction) {
  // clang-format off
  constexpr std::array kWholeSets = {
      ZYDIS_ISA_SET_X87, ZYDIS_ISA_SET_FCMOV, ZYDIS_ISA_SET_SSE3X87, ZYDIS_ISA_SET_PENTIUMMMX,
      ZYDIS_ISA_SET_SSE, ZYDIS_ISA_SET_SSEMXCSR, ZYDIS_ISA_SET_SSE_PREFETCH, ZYDIS_ISA_SET_SSE2, ZYDIS_ISA_SET_SSE2MMX,
      ZYDIS_ISA_SET_SSE3, ZYDIS_ISA_SET_SSSE3, ZYDIS_ISA_SET_SSSE3MMX, ZYDIS_ISA_SET_SSE4, ZYDIS_ISA_SET_SSE42,
      ZYDIS_ISA_SET_AVX, ZYDIS_ISA_SET_AVX2, ZYDIS_ISA_SET_AVX2GATHER, ZYDIS_ISA_SET_AVX_VNNI, ZYDIS_ISA_SET_F16C,
      ZYDIS_ISA_SET_FMA, ZYDIS_ISA_SET_AES, ZYDIS_ISA_SET_AVXAES, ZYDIS_ISA_SET_VAES, ZYDIS_ISA_SET_PCLMULQDQ,
      ZYDIS_ISA_SET_VPCLMULQDQ, ZYDIS_ISA_SET_GFNI, ZYDIS_ISA_SET_AVX_GFNI, ZYDIS_ISA_SET_SHA,
      ZYDIS_ISA_SET_BMI1, ZYDIS_ISA_SET_BMI2, ZYDIS_ISA_SET_ADOX_ADCX, ZYDIS_ISA_SET_CMOV};
  constexpr std::array kOthers = {
      ZYDIS_MNEMONIC_MOV, ZYDIS_MNEMONIC_MOVZX, ZYDIS_MNEMONIC_MOVSX, ZYDIS_MNEMONIC_MOVSXD, ZYDIS_MNEMONIC_MOVBE,
      ZYDIS_MNEMONIC_LEA, ZYDIS_MNEMONIC_BSWAP, ZYDIS_MNEMONIC_XCHG, ZYDIS_MNEMONIC_XADD, ZYDIS_MNEMONIC_CMPXCHG,
      ZYDIS_MNEMONIC_CMPXCHG8B, ZYDIS_MNEMONIC_CMPXCHG16B, ZYDIS_MNEMONIC_CBW, ZYDIS_MNEMONIC_CWDE, ZYDIS_MNEMONIC_CDQE,
      ZYDIS_MNEMONIC_CWD, ZYDIS_MNEMONIC_CDQ, ZYDIS_MNEMONIC_CQO,
      ZYDIS_MNEMONIC_ADD, ZYDIS_MNEMONIC_ADC, ZYDIS_MNEMONIC_SUB, ZYDIS_MNEMONIC_SBB, ZYDIS_MNEMONIC_CMP,
      ZYDIS_MNEMONIC_INC, ZYDIS_MNEMONIC_DEC, ZYDIS_MNEMONIC_NEG, ZYDIS_MNEMONIC_MUL, ZYDIS_MNEMONIC_IMUL,
      ZYDIS_MNEMONIC_DIV, ZYDIS_MNEMONIC_IDIV, ZYDIS_MNEMONIC_AND, ZYDIS_MNEMONIC_OR, ZYDIS_MNEMONIC_XOR,
      ZYDIS_MNEMONIC_NOT, ZYDIS_MNEMONIC_TEST,
      ZYDIS_MNEMONIC_SHL, ZYDIS_MNEMONIC_SHR, ZYDIS_MNEMONIC_SAR, ZYDIS_MNEMONIC_SHLD, ZYDIS_MNEMONIC_SHRD,
      ZYDIS_MNEMONIC_ROL, ZYDIS_MNEMONIC_ROR, ZYDIS_MNEMONIC_RCL, ZYDIS_MNEMONIC_RCR,
      ZYDIS_MNEMONIC_BT, ZYDIS_MNEMONIC_BTS, ZYDIS_MNEMONIC_BTR, ZYDIS_MNEMONIC_BTC, ZYDIS_MNEMONIC_BSF,
      ZYDIS_MNEMONIC_BSR, ZYDIS_MNEMONIC_LZCNT, ZYDIS_MNEMONIC_POPCNT,
      ZYDIS_MNEMONIC_CLC, ZYDIS_MNEMONIC_STC, ZYDIS_MNEMONIC_CMC, ZYDIS_MNEMONIC_CLD, ZYDIS_MNEMONIC_STD,
      ZYDIS_MNEMONIC_LAHF, ZYDIS_MNEMONIC_SAHF,
      ZYDIS_MNEMONIC_PAUSE, ZYDIS_MNEMONIC_RDTSC, ZYDIS_MNEMONIC_RDTSCP, ZYDIS_MNEMONIC_RDPID, ZYDIS_MNEMONIC_RDRAND,
      ZYDIS_MNEMONIC_RDSEED, ZYDIS_MNEMONIC_PREFETCH, ZYDIS_MNEMONIC_PREFETCHW, ZYDIS_MNEMONIC_PREFETCHWT1,
      ZYDIS_MNEMONIC_CLFLUSH, ZYDIS_MNEMONIC_CLFLUSHOPT, ZYDIS_MNEMONIC_CLWB,
      ZYDIS_MNEMONIC_FCOMI, ZYDIS_MNEMONIC_FCOMIP, ZYDIS_MNEMONIC_FUCOMI, ZYDIS_MNEMONIC_FUCOMIP};
  // clang-format on

  // These store the address of the last x87 instruction.
  if (is_among(instruction.mnemonic, {ZYDIS_MNEMONIC_FNSTENV, ZYDIS_MNEMONIC_FNSAVE})) {
    return false;
  }
  return is_among(instruction.encoding, {ZYDIS_INSTRUCTION_ENCODING_LEGACY, ZYDIS_INSTRUCTION_ENCODING_VEX}) &&
         (std::ranges::find(kOthers, instruction.mnemonic) != kOthers.end() ||
          std::ranges::find(kWholeSets, instruction.meta.isa_set) != kWholeSets.end() ||
          is_among(instruction.meta.category, {ZYDIS_CATEGORY_SETCC, ZYDIS_CATEGORY_STRINGOP}));
}

bool has_plain_prefixes(const ZydisDecodedInstruction& instruction) {
  enum Group : unsigned { kUnknown = 1, kSegment = 2, kRepeat = 4, kLock = 8, kData = 16, kAddress = 32, kRex = 64 };
  unsigned seen = kUnknown;
  for (const auto& [type, value] : std::span(instruction.raw.prefixes, instruction.raw.prefix_count)) {
    Group group = kUnknown;
    if (value == 0x64 || value == 0x65) {
      group = kSegment;
    } else if (value == 0xf2 || value == 0xf3) {
      // Where it means nothing today, it may make a new instruction tomorrow.
      const bool has_meaning =
          type == ZYDIS_PREFIX_TYPE_MANDATORY || instruction.meta.category == ZYDIS_CATEGORY_STRINGOP;
      group = has_meaning ? kRepeat : kUnknown;
    } else if (value == 0xf0) {
      group = kLock;
    } else if (value == 0x66) {
      group = kData;
    } else if (value == 0x67) {
      group = kAddress;
    } else if ((value & 0xf0) == 0x40) {
      group = kRex;
    }
    if ((seen & (group | kRex)) != 0) {
      return false;
    }
    seen |= group;
  }
  return true;
}

// Nothing for rsp, or for what is not a general register.
std::uint8_t number_of(ZydisRegister name) {
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  const bool is_usable = whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 && whole != ZYDIS_REGISTER_RSP;
  return is_usable ? whole - ZYDIS_REGISTER_RAX : Shape::kNoRegister;
}

bool is_vector(ZydisRegister name) {
  return (name >= ZYDIS_REGISTER_XMM0 && name <= ZYDIS_REGISTER_XMM15) ||
         (name >= ZYDIS_REGISTER_YMM0 && name <= ZYDIS_REGISTER_YMM15);
}

const char* add_register(Shape& shape, const ZydisDecodedOperand& operand) {
  const ZydisRegister name = operand.reg.value;
  if (const std::uint8_t number = number_of(name); number != Shape::kNoRegister) {
    shape.written |= (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0 ? 1U << number : 0;
  } else if (is_among(ZydisRegisterGetClass(name), {ZYDIS_REGCLASS_X87, ZYDIS_REGCLASS_MMX}) ||
             is_among(name, {ZYDIS_REGISTER_X87CONTROL, ZYDIS_REGISTER_X87STATUS, ZYDIS_REGISTER_X87TAG})) {
    shape.uses_x87 = true;
  } else if (!is_vector(name) && name != ZYDIS_REGISTER_MXCSR && ZydisRegisterGetClass(name) != ZYDIS_REGCLASS_FLAGS) {
    return "names a register of the host's";
  }
  return nullptr;
}

const char* add_memory(Shape& shape, const ZydisDecodedInstruction& instruction, const ZydisDecodedOperand& operand) {
  const ZydisDecodedOperandMem& memory = operand.mem;
  const bool has_base = memory.base != ZYDIS_REGISTER_NONE;
  const bool has_index = memory.index != ZYDIS_REGISTER_NONE;
  const bool is_narrow = instruction.address_width == 32;
  shape.base = number_of(memory.base);
  shape.index = number_of(memory.index);
  if ((has_base && shape.base == Shape::kNoRegister) ||
      (has_index && shape.index == Shape::kNoRegister && !is_vector(memory.index))) {
    return "names a register of the host's";
  }
  if (instruction.mnemonic == ZYDIS_MNEMONIC_LEA) {
    return nullptr;
  }

  if (operand.visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT) {
    const bool has_segment = std::ranges::any_of(std::span(instruction.raw.prefixes, instruction.raw.prefix_count),
                                                 [](const auto& prefix) { return (prefix.value | 1) == 0x65; });
    if (has_segment || has_index || !is_among(memory.base, {ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDI})) {
      return "has an address that is not confined";
    }
    shape.access = Access::kString;
    shape.pointers |= 1U << shape.base;
    shape.written |= shape.pointers;
    return nullptr;
  }

  if (memory.segment == ZYDIS_REGISTER_GS && is_narrow) {
    shape.access = Access::kNarrow;
  } else if (memory.segment == ZYDIS_REGISTER_GS && has_base && !has_index) {
    shape.access = Access::kMasked;
  } else if (memory.segment == ZYDIS_REGISTER_FS && !is_narrow && !has_base && !has_index &&
             instruction.meta.category != ZYDIS_CATEGORY_BITBYTE) {
    shape.access = Access::kSlot;
  } else if (memory.segment != ZYDIS_REGISTER_FS && !is_narrow && has_base && !has_index) {
    shape.access = Access::kInside;
  } else {
    return "has an address that is not confined";
  }
  shape.access_size = operand.size / 8;
  return nullptr;
}

Operation operation_of(const ZydisDecodedInstruction& instruction, DecodedOperands operands) {
  const auto is = [&](std::size_t index, ZydisOperandType type, unsigned bits) {
    return index < operands.size() && operands[index].type == type && operands[index].size == bits;
  };
  const bool to_32 = is(0, ZYDIS_OPERAND_TYPE_REGISTER, 32);
  const bool to_64 = is(0, ZYDIS_OPERAND_TYPE_REGISTER, 64);
  switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_MOVZX:
      return to_32 && operands[1].size == 8 ? Operation::kExtendByte : Operation::kOther;
    case ZYDIS_MNEMONIC_MOV:
      if (to_32 && is(1, ZYDIS_OPERAND_TYPE_REGISTER, 32)) {
        return Operation::kMove32;
      }
      return to_64 && is(1, ZYDIS_OPERAND_TYPE_MEMORY, 64) ? Operation::kLoad : Operation::kOther;
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_PEXT:
      return to_64 ? Operation::kMask : Operation::kOther;
    case ZYDIS_MNEMONIC_ADD:
      return to_64 ? Operation::kAdd : Operation::kOther;
    case ZYDIS_MNEMONIC_LEA: {
      const ZydisDecodedOperandMem& sum = operands[1].mem;
      const bool is_plain = instruction.address_width == 64 && sum.base != ZYDIS_REGISTER_NONE &&
                            sum.index != ZYDIS_REGISTER_NONE && sum.scale == 1;
      return to_64 && is_plain ? Operation::kSum : Operation::kOther;
    }
    default:
      return Operation::kOther;
  }
}

// By their bytes alone. cs prefixes pad a branch, and 0x67 makes `loop` and its kind count in ecx.
Flow flow_of(std::span<const std::uint8_t> code) {
  const auto opcode = std::ranges::find_if(code, [](std::uint8_t byte) { return byte != 0x2e && byte != 0x67; });
  const bool is_counted = *opcode >= 0xe0 && *opcode <= 0xe3;
  if (!is_counted && std::find(code.begin(), opcode, 0x67) != opcode) {
    return Flow::kNext;
  }
  if (is_counted || (*opcode & 0xf0) == 0x70 || (*opcode == 0x0f && (opcode[1] & 0xf0) == 0x80)) {
    return Flow::kBranch;
  }
  switch (*opcode) {
    case 0xe9:
    case 0xeb:
      return Flow::kJump;
    case 0xe8:
      return Flow::kCall;
    case 0xc3:
      return Flow::kReturn;
    default:
      return Flow::kNext;
  }
}

bool is_padding(const ZydisDecodedInstruction& instruction) {
  return instruction.mnemonic == ZYDIS_MNEMONIC_NOP &&
         (instruction.opcode == 0x90 || (instruction.opcode == 0x1f && instruction.raw.modrm.reg == 0));
}

const char* add_operands(Shape& shape, const ZydisDecodedInstruction& instruction, DecodedOperands operands) {
  for (const ZydisDecodedOperand& operand : operands) {
    const char* objection = nullptr;
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
      objection = add_register(shape, operand);
    } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      objection = add_memory(shape, instruction, operand);
    }
    if (objection != nullptr) {
      return objection;
    }
  }
  // Some name no x87 or MMX register.
  shape.uses_x87 |= is_among(instruction.meta.isa_ext, {ZYDIS_ISA_EXT_X87, ZYDIS_ISA_EXT_MMX}) ||
                    is_among(instruction.mnemonic, {ZYDIS_MNEMONIC_CVTPI2PS, ZYDIS_MNEMONIC_CVTPI2PD});
  if (is_among(instruction.mnemonic, {ZYDIS_MNEMONIC_BT, ZYDIS_MNEMONIC_BTS, ZYDIS_MNEMONIC_BTR, ZYDIS_MNEMONIC_BTC}) &&
      shape.access != Access::kNone && operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER) {
    shape.bit_number = number_of(operands[1].reg.value);
  }
  shape.operation = operation_of(instruction, operands);
  return nullptr;
}

}  // namespace

Shape shape_of(std::span<const std::uint8_t> code) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderContext context;
  ZydisDecodedInstruction instruction;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, &context, code.data(), code.size(), &instruction)) ||
      ZYAN_FAILED(
          ZydisDecoderDecodeOperands(&decoder, &context, &instruction, operands.data(), instruction.operand_count))) {
    return {.objection = "is no instruction"};
  }

  const ZydisDecodedInstructionRaw& raw = instruction.raw;
  Shape shape = {.length = instruction.length, .flow = flow_of(code.first(instruction.length))};
  shape.fixed_length = instruction.length - (raw.disp.size + raw.imm[0].size + raw.imm[1].size) / 8;
  shape.displacement_size = (shape.flow == Flow::kNext ? raw.disp.size : raw.imm[0].size) / 8;
  if (shape.flow != Flow::kNext) {
    return shape;
  }
  if (!is_allowed(instruction) && !is_padding(instruction)) {
    shape.objection = "is not on the list";
  } else if (!has_plain_prefixes(instruction)) {
    shape.objection = "has a prefix that is not allowed";
  } else if (!is_padding(instruction)) {
    shape.objection = add_operands(shape, instruction, DecodedOperands(operands.data(), instruction.operand_count));
  }
  return shape;
}

}  // namespace cheri_jni::translator
