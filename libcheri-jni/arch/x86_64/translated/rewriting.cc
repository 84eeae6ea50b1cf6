// The translator's work on instructions that do not branch.
#include <cstdlib>

#include "libcheri-jni/arch/x86_64/translated/translator.h"

namespace cheri_jni::translator {
namespace {

bool is_homeless(std::uint8_t name) { return name == kR10 || name == kR11; }

}  // namespace

void Translator::rewrite(const Instruction& instruction) {
  if (instruction.uses_x87) {
    operands_.ensure_x87(instruction);
  }
  switch (instruction.kind) {
    case Kind::kNothing:
      return;
    case Kind::kLoadAddress:
      return load_address(instruction);
    case Kind::kPushMemory:
    case Kind::kPopMemory:
      return push_or_pop_memory(instruction);
    case Kind::kLeave:
      return leave_frame(instruction);
    case Kind::kString:
      return string(instruction);
    default:
      break;
  }
  if ((instruction.used & bit(kRsp)) != 0) {
    if (change_stack(instruction)) {
      return;
    }
    operands_.settle(instruction.address);
  }
  if (instruction.kind == Kind::kBitTest) {
    bit_test(instruction);
  } else if (!use_home(instruction)) {
    plain(instruction);
  }
}

void Translator::plain(const Instruction& instruction) {
  const auto field = [&](Form::Field which, std::uint8_t number) {
    return (instruction.general_fields & which) != 0 ? operands_.host_of(number) : number;
  };
  operands_.begin(instruction);
  const Operand operand = instruction.operand.is_memory ? operands_.confined(instruction)
                                                        : in_register(field(Form::kRm, instruction.operand.base));
  out_.emit(instruction.opcode, field(Form::kReg, instruction.reg), operand, field(Form::kVvvv, instruction.vvvv));
  out_.value(instruction.immediate,
             instruction.stack_change != 0 && instruction.immediate_size != 0 ? 4 : instruction.immediate_size);
  operands_.finish(instruction);
}

// Adding a constant to rsp need only change the offset.
bool Translator::change_stack(const Instruction& instruction) {
  constexpr std::uint8_t kAdd = 0;
  constexpr std::uint8_t kSubtract = 5;
  const Opcode& opcode = instruction.opcode;
  if (opcode.map != 0 || (opcode.byte != 0x81 && opcode.byte != 0x83) || (opcode.traits & Opcode::kWide) == 0 ||
      (instruction.reg != kAdd && instruction.reg != kSubtract) || std::abs(instruction.immediate) > 4096 ||
      trace_.needs_flags(instruction.next())) {
    return false;
  }
  operands_.begin(instruction);
  operands_.move_stack(
      static_cast<std::int32_t>(instruction.reg == kAdd ? instruction.immediate : -instruction.immediate));
  return true;
}

// Common arithmetic can read the guest's r10 or r11 straight from its home, and leave r10 to the other.
bool Translator::use_home(const Instruction& instruction) {
  if (instruction.operand.is_memory || instruction.general_fields != (Form::kReg | Form::kRm) ||
      instruction.reg == instruction.operand.base || (instruction.opcode.traits & Opcode::kVex) != 0) {
    return false;
  }
  Opcode opcode = instruction.opcode;
  std::uint8_t destination = instruction.reg;
  std::uint8_t source = instruction.operand.base;
  if (opcode.map == 0 && (opcode.byte < 0x40 || (opcode.byte & 0xfc) == 0x88)) {
    if ((opcode.byte & 2) == 0) {
      opcode.byte |= 2;
      std::swap(destination, source);
    }
  } else if (!(opcode.map == 0 && opcode.byte == 0x63) &&
             !(opcode.map == 1 &&
               ((opcode.byte & 0xf0) == 0x40 || opcode.byte == 0xaf || (opcode.byte & 0xf6) == 0xb6))) {
    return false;  // It is none of movsxd, cmov, imul, movzx and movsx.
  }
  if (!is_homeless(source) || operands_.is_loaded(source)) {
    return false;
  }
  Instruction rest = instruction;
  rest.used &= ~bit(source);
  operands_.begin(rest);
  out_.emit(opcode, operands_.host_of(destination), operands_.home(source));
  operands_.finish(rest);
  return true;
}

void Translator::load_address(const Instruction& instruction) {
  if (instruction.reg == kRsp) {
    operands_.settle(instruction.address);
  }
  operands_.begin(instruction);
  const std::uint8_t result = operands_.host_of(instruction.reg);
  if (instruction.base == Form::Base::kRegister) {
    out_.emit(instruction.opcode, result, operands_.address(instruction, instruction.operand));
  } else {
    const std::uint8_t traits = instruction.opcode.traits;
    out_.emit({0xb8, static_cast<std::uint8_t>(traits | Opcode::kNoModRm)}, 0, in_register(result));
    out_.value(instruction.target, (traits & Opcode::kWide) != 0 ? 8 : (traits & Opcode::kData16) != 0 ? 2 : 4);
  }
  operands_.finish(instruction);
}

void Translator::push_or_pop_memory(const Instruction& instruction) {
  const bool is_push = instruction.kind == Kind::kPushMemory;
  Instruction move = instruction;
  move.stack_change = static_cast<std::int8_t>(is_push ? -8 : 8);
  if (!is_push && move.operand.base == kRsp) {
    move.operand.displacement = static_cast<std::int32_t>(move.operand.displacement + 8U);
  }
  operands_.begin(move);
  const std::uint8_t value = operands_.take();
  const Operand other = operands_.confined(move);
  const Operand top = operands_.confined(move.address, operands_.address(move, at(kRsp, is_push ? -8 : 0)));
  out_.emit(kLoad, value, is_push ? other : top);
  out_.emit(kStore, value, is_push ? top : other);
  operands_.finish(move);
}

void Translator::leave_frame(const Instruction& instruction) {
  out_.emit(kLoad, kR11, in_register(kRbp));
  operands_.forget_stack();
  operands_.mark(instruction.address);
  Instruction pop = instruction;
  pop.written = bit(kRbp);
  pop.stack_change = 8;
  operands_.begin(pop);
  out_.emit(kLoad, kRbp, operands_.confined(pop, at(kRsp)));
  operands_.finish(pop);
}

// These take no segment, so their pointers move into the guest's range while they run.
void Translator::string(const Instruction& instruction) {
  operands_.reserve_scratch();
  operands_.split_pointers(instruction);
  out_.emit(instruction.opcode, instruction.reg, instruction.operand);
  operands_.join_pointers(instruction);
}

// The bit's number reaches any address. So its upper bits are added to the address before that is confined.
void Translator::bit_test(const Instruction& instruction) {
  const std::uint8_t traits = instruction.opcode.traits;
  operands_.begin(instruction);
  const std::uint8_t number = operands_.host_of(instruction.reg);
  const std::uint8_t place = operands_.take();
  const std::uint8_t rest = operands_.take();
  Opcode extend = kLoad;
  if ((traits & Opcode::kWide) == 0) {
    extend = (traits & Opcode::kData16) != 0 ? Opcode{0xbf, Opcode::kWide, 1} : Opcode{0x63, Opcode::kWide};
  }
  out_.emit(extend, place, in_register(number));
  out_.move(rest, 8);
  out_.emit({0xf7, Opcode::kVex | Opcode::kWide, 2, 2}, place, in_register(place), rest);  // sarx
  out_.emit(kLea, place, {.index = place, .shift = 2});
  if (instruction.base == Form::Base::kRegister) {
    out_.emit(kLea, rest, operands_.address(instruction, instruction.operand));
  } else {
    out_.move(rest, instruction.target);
  }
  const Operand word = operands_.confined(instruction.address, {.base = rest, .index = place, .shift = 3});
  const std::uint8_t low = operands_.take();
  out_.emit({0xb6, Opcode::kRex, 1}, low, in_register(number));  // movzx
  out_.emit(instruction.opcode, low, word);
  operands_.finish(instruction);
}

}  // namespace cheri_jni::translator
