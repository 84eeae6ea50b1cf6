#include "libcheri-jni/arch/x86_64/translated/operands.h"

#include <bit>
#include <cstdlib>
#include <numeric>

namespace cheri_jni::translator {
namespace {

constexpr std::uint16_t kHomeless = bit(kR10) | bit(kR11);
constexpr std::int32_t kLargestStackOffset = 16 << 10;
constexpr std::int32_t kLargestMaskedDisplacement = kGuardSize / 2;

}  // namespace

void Operands::start_block(const Request& request) {
  memory_ = request.memory;
  has_gs_ = request.has_gs;
  std::iota(hosts_.begin(), hosts_.end(), 0);
  hosts_[kRsp] = kR11;
  borrowed_ = 0;
  unsaved_ = 0;
  forget_stack();
  forget_scratch();
  forget_x87();
}

void Operands::mark(std::uint64_t address) {
  marked_ = address;
  const auto holder = [&](Register name) { return (unsaved_ & bit(name)) != 0 ? hosts_[name] : kNoRegister; };
  if (block_.points.empty() || block_.points.back().offset != out_.size()) {
    block_.points.emplace_back();
  }
  block_.points.back() = {out_.size(), static_cast<std::int16_t>(stack_offset_), borrowed_, address, holder(kR10),
                          holder(kR11)};
}

Operand Operands::slot(std::size_t offset) const {
  return {.segment = Segment::kFs, .displacement = slots_ + static_cast<std::int32_t>(offset)};
}

void Operands::offer_entry(std::uint64_t address) {
  if (stack_offset_ == 0 && unsaved_ == 0) {
    block_.entries.push_back({address, out_.size()});
  }
}

void Operands::rely_on(std::uint32_t since) {
  while (!block_.entries.empty() && block_.entries.back().offset >= since) {
    block_.entries.pop_back();
  }
}

void Operands::hold(std::uint8_t what) {
  scratch_holds_ = what;
  scratch_since_ = out_.size();
}

void Operands::save_scratch() {
  if (unsaved_ != 0) {
    out_.emit(kStore, kR10, home(scratch_holds_));
    unsaved_ = 0;
    mark(marked_);
  }
}

void Operands::forget_scratch() {
  save_scratch();
  scratch_holds_ = kNoRegister;
}

void Operands::preload(std::uint8_t guest) {
  if (scratch_holds_ == guest) {
    rely_on(scratch_since_);
  } else {
    save_scratch();
    out_.emit(kLoad, kR10, home(guest));
    hold(guest);
  }
}

void Operands::borrow(std::uint8_t name) {
  out_.emit(kStore, name, home(name));
  busy_ |= bit(name);
  borrowed_ |= bit(name);
  mark(marked_);
}

void Operands::give_back(std::uint16_t but) {
  for (unsigned left = borrowed_ & ~but; left != 0; left &= left - 1) {
    const auto name = static_cast<std::uint8_t>(std::countr_zero(left));
    out_.emit(kLoad, name, home(name));
  }
  borrowed_ &= but;
}

void Operands::reserve_scratch() {
  busy_ = bit(kR10);
  forget_scratch();
}

std::uint8_t Operands::take(bool must_be_legacy) {
  if ((busy_ & bit(kR10)) == 0 && !must_be_legacy) {
    busy_ |= bit(kR10);
    forget_scratch();
    return kR10;
  }
  // No instruction uses enough registers to exhaust these.
  std::uint8_t chosen = kRbx;
  for (const Register name : {kRax, kRdx, kRbx, kRbp, kRdi, kRsi, kR8, kR9, kR13, kR12}) {
    chosen = (busy_ & bit(name)) == 0 && (name < kR8 || !must_be_legacy) ? name : chosen;
  }
  borrow(chosen);
  return chosen;
}

void Operands::begin(const Instruction& instruction) {
  const std::uint16_t needed = instruction.used | instruction.in_address;
  const std::uint16_t read = instruction.read | instruction.in_address;
  busy_ = needed & ~kHomeless;
  if (std::abs(stack_offset_) > kLargestStackOffset ||
      ((needed & bit(kRsp)) != 0 && std::abs(std::int64_t{instruction.operand.displacement}) > INT32_MAX / 2)) {
    settle(instruction.address);
  }
  if ((needed & kHomeless) == 0) {
    return;
  }
  // A result is written last, so it can go to r10 whatever else the instruction has there.
  const std::uint16_t written = instruction.written & kHomeless;
  const std::uint16_t result = written == kHomeless ? 0 : written & ~read;
  // Otherwise r10 goes to the one that it holds already, or else to the one that is written.
  const bool r11_is_first =
      scratch_holds_ == kR11 || (scratch_holds_ != kR10 && (instruction.written & bit(kR11)) != 0);
  for (const Register name : {r11_is_first ? kR11 : kR10, r11_is_first ? kR10 : kR11}) {
    if ((needed & ~result & bit(name)) == 0) {
      continue;
    }
    if ((busy_ & bit(kR10)) == 0 && ((read & bit(name)) != 0 || (unsaved_ & bit(name)) != 0)) {
      preload(name);
      busy_ |= bit(kR10);
      hosts_[name] = kR10;
    } else {
      hosts_[name] = take();
      if ((read & bit(name)) != 0) {
        out_.emit(kLoad, hosts_[name], home(name));
      }
    }
  }
  if (result != 0) {
    if (unsaved_ != result) {
      save_scratch();
    }
    hosts_[std::countr_zero(result)] = kR10;
  }
}

void Operands::finish(const Instruction& instruction) {
  stack_offset_ += instruction.stack_change;
  if (scratch_holds_ >= kMasked && (instruction.written & bit(scratch_holds_ - kMasked)) != 0) {
    forget_scratch();
  }
  const std::uint16_t written = instruction.written & kHomeless;
  if (written == 0 && borrowed_ == 0) {
    return;
  }
  unsaved_ |= written;
  mark(instruction.next());
  for (const Register name : {kR10, kR11}) {
    if ((written & bit(name)) != 0 && hosts_[name] == kR10) {
      hold(name);
    } else if ((written & bit(name)) != 0) {
      out_.emit(kStore, hosts_[name], home(name));
      unsaved_ &= ~bit(name);
      mark(instruction.next());
    }
  }
  give_back();
}

void Operands::forget_stack() {
  stack_offset_ = 0;
  if (scratch_holds_ == kMasked + kRsp) {
    forget_scratch();
  }
}

void Operands::settle(std::uint64_t address) {
  mark(address);
  save_scratch();
  if (stack_offset_ != 0) {
    out_.emit(kLea, kR11, at(kR11, stack_offset_));
    forget_stack();
    mark(address);
  }
}

void Operands::ensure_x87(const Instruction& instruction) {
  if (has_x87_) {
    rely_on(x87_since_);
    return;
  }
  settle(instruction.address);
  out_.move(kR10, instruction.address);
  out_.emit({0xff}, 2, slot(offsetof(Slots, x87_gate)));
  forget_scratch();
  has_x87_ = true;
  x87_since_ = out_.size();
}

Operand Operands::address(const Instruction& instruction, const Operand& operand) {
  Operand sum = operand;
  sum.segment = Segment::kNone;
  sum.base = hosts_[operand.base];
  sum.index = instruction.kind == Kind::kGather ? operand.index : hosts_[operand.index];
  sum.displacement += operand.base == kRsp ? stack_offset_ : 0;
  if (operand.segment == Segment::kNone) {
    return sum;
  }
  const std::uint8_t total = take();
  out_.emit(kLoad, total, slot(operand.segment == Segment::kFs ? offsetof(Slots, fs_base) : offsetof(Slots, gs_base)));
  if (sum.is_narrow) {
    const std::uint8_t offset = take();
    out_.emit(kLea32, offset, sum);
    return {.base = total, .index = offset};
  }
  if (sum.base != kNoRegister && sum.index != kNoRegister) {
    out_.emit(kLea, total, {.base = total, .index = sum.base});
  } else if (sum.base != kNoRegister) {
    sum.index = sum.base;
  }
  sum.base = total;
  return sum;
}

void Operands::mask(std::uint64_t guest_address, std::uint8_t to, std::uint8_t from) {
  const Operand bits = slot(offsetof(Slots, mask));
  if (trace_.needs_flags(guest_address)) {
    out_.emit({0xf5, Opcode::kVex | Opcode::kWide, 2, 2}, to, bits, from);  // pext
    return;
  }
  if (to != from) {
    out_.emit(kLoad, to, in_register(from));
  }
  out_.emit({0x23, Opcode::kWide}, to, bits);  // and
}

Operand Operands::in_range(std::uint64_t guest_address, std::uint8_t masked, std::int32_t displacement) {
  const Operand base = slot(offsetof(Slots, base));
  if (!has_gs_ && !trace_.needs_flags(guest_address)) {
    out_.emit({0x03, Opcode::kWide}, masked, base);  // add
  } else if (!has_gs_) {
    const std::uint16_t others = borrowed_;
    borrow(kR15);  // `take` never chooses it.
    out_.emit(kLoad, kR15, base);
    out_.emit(kLea, masked, {.base = masked, .index = kR15});
    give_back(others);
    mark(marked_);
  }
  return {.base = masked, .segment = segment(), .displacement = displacement};
}

void Operands::split_pointers(const Instruction& instruction) {
  const auto low_bits = [&](std::uint8_t to, std::uint8_t from) {
    is_wide() ? mask(instruction.address, to, from) : out_.emit(kLoad32, to, in_register(from));
  };
  for (const Register pointer : {kRsi, kRdi}) {
    if ((instruction.in_address & bit(pointer)) != 0) {
      low_bits(kR10, pointer);
      out_.emit({0xf7, Opcode::kWide}, 2, in_register(kR10));  // not
      out_.emit(kLea, kR10, {.base = pointer, .index = kR10, .displacement = 1});
      out_.emit(kStore, kR10, home(pointer));
      out_.emit(kLoad, kR10, slot(offsetof(Slots, base)));
      low_bits(pointer, pointer);
      borrowed_ |= bit(pointer) | Point::kHomesHaveUpperBits;
      mark(instruction.address);
      out_.emit(kLea, pointer, {.base = pointer, .index = kR10});
    }
  }
}

void Operands::join_pointers(const Instruction& instruction) {
  mark(instruction.next());
  for (const Register pointer : {kRsi, kRdi}) {
    if ((borrowed_ & bit(pointer)) != 0) {
      mask(instruction.next(), pointer, pointer);
      out_.emit(kLoad, kR10, home(pointer));
      out_.emit(kLea, pointer, {.base = pointer, .index = kR10});
      borrowed_ &= ~bit(pointer);
      mark(instruction.next());
    }
  }
  borrowed_ = 0;
}

Operand Operands::confined(std::uint64_t guest_address, Operand sum, bool must_be_legacy) {
  const bool needs_rex = ((sum.base | sum.index) & 8) != 0;
  if (has_gs_ && (!is_wide() || sum.is_narrow)) {
    if (must_be_legacy && needs_rex) {
      const std::uint8_t legacy = take(true);
      out_.emit(kLea32, legacy, sum);
      sum = at(legacy);
    }
    sum.segment = Segment::kGs;
    sum.is_narrow = true;
    return sum;
  }
  const std::uint8_t masked = take(must_be_legacy);
  if (sum.base != kNoRegister && sum.index == kNoRegister && !sum.is_narrow &&
      std::abs(std::int64_t{sum.displacement}) <= kLargestMaskedDisplacement) {
    mask(guest_address, masked, sum.base);
    return in_range(guest_address, masked, sum.displacement);
  }
  out_.emit(kLea, masked, sum);
  mask(guest_address, masked, masked);
  return in_range(guest_address, masked);
}

Operand Operands::confined(const Instruction& instruction, const Operand& operand) {
  const Operand sum = address(instruction, operand);
  if (!is_wide()) {
    return confined(instruction.address, sum, instruction.has_high_byte);
  }
  // Accesses through one register share its mask.
  const bool can_share = operand.base != kNoRegister && operand.index == kNoRegister && !operand.is_narrow &&
                         operand.segment == Segment::kNone && (busy_ & bit(kR10)) == 0 && !instruction.has_high_byte &&
                         std::abs(std::int64_t{sum.displacement}) <= kLargestMaskedDisplacement;
  if (can_share && scratch_holds_ == kMasked + operand.base) {
    rely_on(scratch_since_);
    busy_ |= bit(kR10);
    return {.base = kR10, .segment = segment(), .displacement = sum.displacement};
  }
  const bool scratch_is_only_in_address = (sum.base == kR10 || sum.index == kR10) && !sum.is_narrow &&
                                          ((instruction.read & bit(kR10)) == 0 || hosts_[kR10] != kR10) &&
                                          ((instruction.read & bit(kR11)) == 0 || hosts_[kR11] != kR10);
  if (scratch_is_only_in_address) {
    busy_ &= ~bit(kR10);
  }
  const Operand result = confined(instruction.address, sum, instruction.has_high_byte);
  if (can_share) {
    hold(kMasked + operand.base);
  }
  return result;
}

Operand Operands::constant(const Instruction& instruction, std::uint64_t address) {
  const std::uint64_t offset = address & memory_.mask;
  if (has_gs_ && offset <= UINT32_MAX) {
    return {.segment = Segment::kGs, .is_narrow = true, .displacement = static_cast<std::int32_t>(offset)};
  }
  const std::uint8_t masked = take(instruction.has_high_byte);
  out_.move(masked, offset);
  mask(instruction.address, masked, masked);
  return in_range(instruction.address, masked);
}

Operand Operands::confined(const Instruction& instruction) {
  if (instruction.base == Form::Base::kRegister) {
    return confined(instruction, instruction.operand);
  }
  if (instruction.operand.segment == Segment::kNone) {
    return constant(instruction, instruction.target);
  }
  const std::uint8_t offset = take();
  out_.move(offset, instruction.target);
  Operand sum = address(instruction, {.segment = instruction.operand.segment});
  sum.index = offset;
  return confined(instruction.address, sum, instruction.has_high_byte);
}

}  // namespace cheri_jni::translator
