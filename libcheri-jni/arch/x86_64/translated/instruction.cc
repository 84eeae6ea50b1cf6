#include "libcheri-jni/arch/x86_64/translated/instruction.h"

#include <algorithm>

#include "libcheri-jni/arch/x86_64/translated/decoded.h"

namespace cheri_jni::translator {
namespace {

constexpr std::uint16_t kArithmeticFlags = 0x8d5;
constexpr std::uint8_t kHostCallVector = 0x7f;

Opcode opcode_of(const Decoded& decoded) {
  Opcode opcode = {.byte = decoded.opcode, .map = static_cast<std::uint8_t>(decoded.opcode_map)};
  const auto add = [&](Opcode::Trait trait, bool has) { opcode.traits |= has ? trait : 0; };
  add(Opcode::kNoModRm, !decoded.has(ZYDIS_ATTRIB_HAS_MODRM));
  if (decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX) {
    add(Opcode::kVex, true);
    add(Opcode::kWide, decoded.raw.vex.W != 0);
    add(Opcode::kLong, decoded.raw.vex.L != 0);
    opcode.prefix = decoded.raw.vex.pp;
    return opcode;
  }
  add(Opcode::kRex, decoded.has(ZYDIS_ATTRIB_HAS_REX));
  add(Opcode::kWide, decoded.has(ZYDIS_ATTRIB_HAS_REX) && decoded.raw.rex.W != 0);
  add(Opcode::kLock, decoded.has(ZYDIS_ATTRIB_HAS_LOCK));
  for (const auto& [type, value] : std::span(decoded.raw.prefixes, decoded.raw.prefix_count)) {
    add(Opcode::kData16, value == 0x66);
    if ((value | 1) == 0xf3 &&
        (type == ZYDIS_PREFIX_TYPE_MANDATORY || decoded.meta.category == ZYDIS_CATEGORY_STRINGOP)) {
      opcode.prefix = value;
    }
  }
  return opcode;
}

void note_register(Form& form, const Decoded& decoded, const ZydisDecodedOperand& operand) {
  const ZydisRegister name = operand.reg.value;
  const ZydisRegisterClass kind = ZydisRegisterGetClass(name);
  form.uses_x87 |= kind == ZYDIS_REGCLASS_X87 || kind == ZYDIS_REGCLASS_MMX;
  const int number = general_number(name);
  if (number < 0) {
    return;
  }
  // bsf and bsr keep their destination if the source is zero, whatever the manual says.
  const bool is_replaced = operand.actions == ZYDIS_OPERAND_ACTION_WRITE && operand.size >= 32 &&
                           decoded.mnemonic != ZYDIS_MNEMONIC_BSF && decoded.mnemonic != ZYDIS_MNEMONIC_BSR;
  form.used |= 1U << number;
  form.read |= is_replaced ? 0 : 1U << number;
  form.written |= (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0 ? 1U << number : 0;
  if (name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH) {
    form.has_high_byte = true;
  } else if (operand.encoding == ZYDIS_OPERAND_ENCODING_MODRM_REG) {
    form.general_fields |= Form::kReg;
  } else if (operand.encoding == ZYDIS_OPERAND_ENCODING_NDSNDD) {
    form.general_fields |= Form::kVvvv;
  } else if (operand.encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM || operand.encoding == ZYDIS_OPERAND_ENCODING_OPCODE) {
    form.general_fields |= Form::kRm;
    form.operand = in_register(number);
    form.opcode.byte &= operand.encoding == ZYDIS_OPERAND_ENCODING_OPCODE ? 0xf8 : 0xff;
  }
}

void note_memory(Form& form, const Decoded& decoded, const ZydisDecodedOperand& operand) {
  const ZydisDecodedOperandMem& memory = operand.mem;
  form.writes_memory |= (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
  if (operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN) {
    if (memory.base == ZYDIS_REGISTER_RSI || memory.base == ZYDIS_REGISTER_RDI) {
      form.in_address |= 1U << general_number(memory.base);
    }
    return;
  }
  const auto number_in_address = [&](ZydisRegister name) -> std::uint8_t {
    const int number = general_number(name);
    form.in_address |= number < 0 ? 0 : 1U << number;
    return number < 0 ? kNoRegister : number;
  };
  form.operand = {.base = number_in_address(memory.base),
                  .index = number_in_address(memory.index),
                  .shift = decoded.raw.sib.scale,
                  .is_narrow = decoded.address_width == 32};
  if (memory.type == ZYDIS_MEMOP_TYPE_VSIB) {
    form.operand.index = ZydisRegisterGetId(memory.index);
  } else if (form.operand.index == kNoRegister) {
    form.operand.shift = 0;
  }
  if (memory.type != ZYDIS_MEMOP_TYPE_AGEN &&
      (memory.segment == ZYDIS_REGISTER_FS || memory.segment == ZYDIS_REGISTER_GS)) {
    form.operand.segment = memory.segment == ZYDIS_REGISTER_FS ? Segment::kFs : Segment::kGs;
  }
  if (ZydisRegisterGetClass(memory.base) == ZYDIS_REGCLASS_IP) {
    form.base = Form::Base::kRip;
  } else if (!decoded.has(ZYDIS_ATTRIB_HAS_MODRM)) {
    // mov between rax and a 64-bit address.
    form.base = Form::Base::kAbsolute;
    form.opcode.byte = 0x88 | ((form.opcode.byte & 3) ^ 2);
    form.opcode.traits &= ~Opcode::kNoModRm;
  }
}

Kind as_move(Form& form, const Decoded& decoded) {
  const bool is_push = decoded.mnemonic == ZYDIS_MNEMONIC_PUSH;
  const ZydisDecodedOperand& operand = decoded.operands[0];
  if (decoded.operand_width != 64 || (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && form.general_fields == 0)) {
    return Kind::kEmulated;
  }
  if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
    return is_push ? Kind::kPushMemory : Kind::kPopMemory;
  }
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
    form.opcode = is_push ? kStore : kLoad;
    form.reg = form.operand.base;
    form.general_fields = Form::kReg;
    form.used = 1U << form.reg;
  } else {
    form.opcode = {0xc7, Opcode::kWide};
    form.reg = 0;
    form.used = 0;
  }
  form.read = is_push ? form.used : 0;
  form.written = is_push ? 0 : form.used;
  form.operand = at(kRsp, is_push ? -8 : 0);
  form.in_address = 1U << kRsp;
  form.stack_change = static_cast<std::int8_t>(is_push ? -8 : form.reg == kRsp ? 0 : 8);
  form.writes_memory = false;  // No program rewrites its code like this.
  return Kind::kPlain;
}

// Whatever is not named here is plain, and refused if the verifier objects to it.
Kind kind_of(Form& form, const Decoded& decoded) {
  const bool is_direct = decoded.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
  if (decoded.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || decoded.meta.isa_set == ZYDIS_ISA_SET_RTM) {
    return Kind::kEmulated;
  }
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
      return Kind::kNothing;
    case ZYDIS_MNEMONIC_LEA:
      return Kind::kLoadAddress;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_POP:
      return as_move(form, decoded);
    case ZYDIS_MNEMONIC_LEAVE:
      return decoded.operand_width == 64 ? Kind::kLeave : Kind::kEmulated;
    case ZYDIS_MNEMONIC_CALL:
      return is_direct ? Kind::kCall : Kind::kIndirectCall;
    case ZYDIS_MNEMONIC_JMP:
      return is_direct ? Kind::kJump : Kind::kIndirectJump;
    case ZYDIS_MNEMONIC_RET:
      return Kind::kReturn;
    case ZYDIS_MNEMONIC_SYSCALL:
      return Kind::kSystemCall;
    case ZYDIS_MNEMONIC_INT:
      return Kind::kHostCall;
    case ZYDIS_MNEMONIC_BT:
    case ZYDIS_MNEMONIC_BTS:
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTC:
      return form.operand.is_memory && form.immediate_size == 0 ? Kind::kBitTest : Kind::kPlain;
    case ZYDIS_MNEMONIC_CPUID:
    case ZYDIS_MNEMONIC_PUSHFQ:
    case ZYDIS_MNEMONIC_POPFQ:
    case ZYDIS_MNEMONIC_ENTER:
    case ZYDIS_MNEMONIC_XLAT:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
      return Kind::kEmulated;
    default:
      break;
  }
  if (decoded.meta.category == ZYDIS_CATEGORY_COND_BR) {
    form.operand.is_narrow = decoded.address_width == 32;
    return decoded.opcode >= 0xe0 ? Kind::kCountedBranch : Kind::kBranch;
  }
  if (decoded.meta.category == ZYDIS_CATEGORY_AVX2GATHER) {
    return form.operand.segment == Segment::kNone ? Kind::kGather : Kind::kEmulated;
  }
  const bool has_hidden_address = std::ranges::any_of(decoded.all_operands(), [](const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
  });
  if (has_hidden_address) {
    const bool is_plain =
        decoded.address_width == 64 && !decoded.has(ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS);
    return is_plain ? Kind::kString : Kind::kEmulated;
  }
  return form.has_high_byte && (form.used >> kRsp & 1) != 0 ? Kind::kEmulated : Kind::kPlain;
}

void note_flags(Form& form, const Decoded& decoded) {
  if (form.kind == Kind::kEmulated || form.kind == Kind::kSystemCall || form.kind == Kind::kHostCall) {
    form.flags_read = kArithmeticFlags;
  } else if (const ZydisAccessedFlags* flags = decoded.cpu_flags) {
    form.flags_read = flags->tested & kArithmeticFlags;
    // With a count of zero these change no flag.
    const ZydisInstructionCategory category = decoded.meta.category;
    if (category != ZYDIS_CATEGORY_SHIFT && category != ZYDIS_CATEGORY_ROTATE && category != ZYDIS_CATEGORY_STRINGOP &&
        !form.uses_x87) {
      // A flag that is undefined may well be kept. But every processor clears the one that logic leaves so.
      const std::uint32_t cleared = category == ZYDIS_CATEGORY_LOGICAL ? flags->undefined & ZYDIS_CPUFLAG_AF : 0;
      form.flags_replaced = (flags->modified | flags->set_0 | flags->set_1 | cleared) & kArithmeticFlags;
    }
  }
}

Form form_of(const Decoded& decoded) {
  const ZydisDecodedInstructionRaw& raw = decoded.raw;
  Form form = {.length = decoded.length,
               .displacement_size = static_cast<std::uint8_t>(raw.disp.size / 8),
               .immediate_size = static_cast<std::uint8_t>(raw.imm[0].size / 8)};
  const bool is_vex = decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX;
  if ((is_vex || decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY) && raw.imm[1].size == 0) {
    form.opcode = opcode_of(decoded);
    if (decoded.has(ZYDIS_ATTRIB_HAS_MODRM)) {
      const bool has_rex = decoded.has(ZYDIS_ATTRIB_HAS_REX);
      form.reg = raw.modrm.reg | ((is_vex ? raw.vex.R == 0 : has_rex && raw.rex.R != 0) ? 8 : 0);
      form.operand.base = raw.modrm.rm | ((is_vex ? raw.vex.B == 0 : has_rex && raw.rex.B != 0) ? 8 : 0);
    }
    form.vvvv = is_vex ? ~raw.vex.vvvv & 15 : 0;
    form.uses_x87 = decoded.meta.isa_ext == ZYDIS_ISA_EXT_X87 || decoded.meta.isa_ext == ZYDIS_ISA_EXT_MMX ||
                    decoded.mnemonic == ZYDIS_MNEMONIC_CVTPI2PS || decoded.mnemonic == ZYDIS_MNEMONIC_CVTPI2PD;
    for (const ZydisDecodedOperand& operand : decoded.all_operands()) {
      if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
        note_register(form, decoded, operand);
      } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
        note_memory(form, decoded, operand);
      }
    }
    form.kind = kind_of(form, decoded);
  } else {
    form.immediate_size += raw.imm[1].size / 8;
  }
  note_flags(form, decoded);
  return form;
}

// Its sign is extended.
std::int64_t number_at(std::span<const std::uint8_t> code, unsigned offset, unsigned size) {
  const std::uint64_t sign = std::uint64_t{1} << (8 * size - 1) % 64;
  const std::uint64_t bits = size == 0 ? 0 : first_word(code.subspan(offset)) & (sign | (sign - 1));
  return static_cast<std::int64_t>((bits ^ sign) - sign);
}

}  // namespace

[[gnu::noinline]] bool Decoder::learn_form(std::span<const std::uint8_t> code, Form& form) {
  const Decoded decoded(code);
  if (!decoded.is_valid()) {
    form = {.flags_read = kArithmeticFlags};
    return decoded.status != ZYDIS_STATUS_NO_MORE_DATA;
  }
  form = form_of(decoded);
  known_.add(code, form.length - form.displacement_size - form.immediate_size, form);
  return true;
}

bool Decoder::decode(std::span<const std::uint8_t> code, std::uint64_t address, Instruction& instruction) {
  if (const Form* known = known_.find(code); known != nullptr && known->length <= code.size()) {
    static_cast<Form&>(instruction) = *known;
  } else if (!learn_form(code, instruction)) {
    return false;
  }
  instruction.address = address;
  if (code.size() >= kLongestInstruction) {
    std::memcpy(instruction.bytes.data(), code.data(), kLongestInstruction);
  } else {
    std::ranges::copy(code, instruction.bytes.begin());
  }
  const unsigned immediate = instruction.length - instruction.immediate_size;
  const std::int64_t displacement =
      number_at(code, immediate - instruction.displacement_size, instruction.displacement_size);
  instruction.immediate = number_at(code, immediate, instruction.immediate_size);
  if (instruction.base == Form::Base::kRegister) {
    instruction.operand.displacement += static_cast<std::int32_t>(displacement);
    instruction.target = instruction.next() + instruction.immediate;
  } else {
    instruction.target = displacement + (instruction.base == Form::Base::kRip ? instruction.next() : 0);
    instruction.target &= instruction.operand.is_narrow ? UINT32_MAX : UINT64_MAX;
  }
  if (instruction.kind == Kind::kHostCall && instruction.immediate != kHostCallVector) {
    instruction.kind = Kind::kEmulated;
  }
  return true;
}

}  // namespace cheri_jni::translator
