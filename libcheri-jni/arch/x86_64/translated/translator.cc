#include "libcheri-jni/arch/x86_64/translated/translator.h"

#include <algorithm>
#include <bit>

namespace cheri_jni::translator {
namespace {

// A branch's kind is one of these, or a condition.
constexpr std::uint8_t kJump = 0xe9;
constexpr std::uint8_t kCall = 0xe8;
constexpr std::uint8_t kIfNotEqual = 5;

bool is_conditional(std::uint8_t kind) { return kind != kJump && kind != kCall; }

// A branch over so few instructions is tried with a displacement of one byte.
constexpr std::size_t kShortSteps = 9;

// The guest's r10 or r11, whichever these steps use more, or kNoRegister.
std::uint8_t busiest_homeless(std::span<const Step> loop) {
  int r10 = 0;
  int r11 = 0;
  for (const Step& step : loop) {
    if (step.kind == Kind::kCall || step.kind == Kind::kIndirectCall) {
      return kNoRegister;
    }
    r10 += (step.read | step.in_address) >> kR10 & 1;
    r11 += (step.read | step.in_address) >> kR11 & 1;
  }
  return r10 + r11 == 0 ? kNoRegister : static_cast<std::uint8_t>(r10 >= r11 ? kR10 : kR11);
}

}  // namespace

const Block& Translator::translate(const Request& request) {
  request_ = &request;
  trace_.choose(request);
  block_.code = {};
  if (!trace_.steps().empty()) {
    short_steps_ = kShortSteps;
    write_block();
    if (has_overreached_) {
      short_steps_ = 0;
      write_block();
    }
  }
  return block_;
}

void Translator::write_block() {
  const Request& request = *request_;
  out_.clear();
  block_.points.clear();
  block_.entries.clear();
  block_.exits.clear();
  forward_branches_.clear();
  departures_.clear();
  checked_steps_ = 0;
  has_overreached_ = false;
  operands_.start_block(request);
  if (request.is_table_entry) {
    block_.points.push_back({0, 0, bit(kRcx), Point::kInR10, kNoRegister, kNoRegister});
    block_.next_entry = check_target(request.address, operands_.is_wide());
  }
  translate_steps();
  finish_block();
  block_.code = out_.code();
}

void Translator::translate_steps() {
  const std::span<const Step> steps = trace_.steps();
  labels_.resize(steps.size());
  for (std::size_t index = 0; index < steps.size(); ++index) {
    start_step(index);
    translate_step(index);
  }
}

void Translator::start_step(std::size_t index) {
  const std::span<const Step> steps = trace_.steps();
  const Step& step = steps[index];
  const bool needs_check = request_->module.is_changing && index == checked_steps_ && step.length != 0;
  // A comparison and its branch run as one only if nothing comes between them.
  const bool is_comparison =
      step.flags_replaced != 0 && index + 1 < steps.size() && steps[index + 1].kind == Kind::kBranch;
  if (step.is_label || needs_check || is_comparison) {
    operands_.settle(step.address);
  }
  operands_.mark(step.address);
  if (step.is_label || needs_check) {
    operands_.forget_scratch();
    operands_.forget_x87();
  }
  if (step.length != 0 && (needs_check || !request_->module.is_changing)) {
    operands_.offer_entry(step.address);
  }
  labels_[index] = {out_.size(), kNoRegister};
  for (const ForwardBranch& branch : step.is_label ? std::span(forward_branches_) : std::span<ForwardBranch>()) {
    if (branch.step == index && branch.is_short) {
      const int distance = out_.size() - (branch.displacement + 1);
      out_.change(branch.displacement, distance, 1);
      has_overreached_ |= distance > INT8_MAX;
    } else if (branch.step == index) {
      aim(branch.displacement, out_.size());
    }
  }

  if (needs_check) {
    check_bytes(index);
  } else if (step.loop_end != Step::kOutside) {
    const std::uint8_t busiest =
        operands_.is_wide() ? kNoRegister : busiest_homeless(steps.subspan(index, step.loop_end + 1 - index));
    if (busiest != kNoRegister) {
      operands_.preload(busiest);
    }
    labels_[index] = {out_.size(), busiest};
  }
}

void Translator::translate_step(std::size_t index) {
  const Step& step = trace_.steps()[index];
  switch (step.kind) {
    case Kind::kBranch:
    case Kind::kCountedBranch:
    case Kind::kJump:
      return branch(step, index);
    case Kind::kCall:
      return call(step);
    case Kind::kIndirectCall:
    case Kind::kIndirectJump:
      return indirect_branch(step);
    case Kind::kReturn: {
      const Step* previous = index == 0 ? nullptr : &trace_.steps()[index - 1];
      return return_to_caller(
          step, previous != nullptr && (previous->stack_change < 0 || previous->kind == Kind::kPushMemory));
    }
    case Kind::kSystemCall:
    case Kind::kHostCall:
      operands_.settle(step.address);
      return leave(step.next(), step.kind == Kind::kHostCall ? Exit::kHostCall : Exit::kSystemCall);
    case Kind::kEmulated:
      operands_.settle(step.address);
      return leave(step.address, Exit::kEmulate);
    default:
      return rewrite(step);
  }
}

void Translator::finish_block() {
  for (const Departure& departure : departures_) {
    aim(departure.displacement, out_.size());
    if (departure.has_rcx_at_home) {
      block_.points.push_back({out_.size(), 0, bit(kRcx), departure.address, kNoRegister, kNoRegister});
      out_.emit(kLoad, kRcx, operands_.home(kRcx));
    }
    operands_.mark(departure.address);
    leave(departure.address, departure.exit);
  }
}

// For a branch that the cache will aim, with one store, while other threads run it.
void Translator::align_branch(std::uint8_t kind) {
  while ((request_->origin + out_.size() + (is_conditional(kind) ? 2 : 1)) % 16 > 12) {
    out_.bytes({0x2e});
  }
}

// Gives the offset of its displacement.
std::uint16_t Translator::branch_opcode(std::uint8_t kind) {
  if (is_conditional(kind)) {
    out_.bytes({0x0f, static_cast<std::uint8_t>(0x80 | kind)});
  } else {
    out_.bytes({kind});
  }
  out_.value(0, 4);
  return out_.size() - 4;
}

void Translator::aim(std::uint16_t displacement, std::int64_t offset) {
  out_.change(displacement, offset - (displacement + 4), 4);
}

void Translator::to_gate(std::uint8_t kind, Exit exit) {
  aim(branch_opcode(kind), std::int64_t{gate_offset(exit)} - request_->origin);
}

void Translator::to_guest(std::uint8_t kind, std::uint64_t address) {
  if (request_->module.holds(address)) {
    align_branch(kind);
    to_gate(kind, Exit::kResume);
    block_.exits.push_back({address, out_.size() - 4U});
  } else {
    departures_.push_back({branch_opcode(kind), address, Exit::kLookUp});
  }
}

void Translator::leave(std::uint64_t address, Exit exit) {
  out_.move(kR10, address);
  to_gate(kJump, exit);
}

// Leaves the flags alone.
void Translator::count(std::uint64_t guest_address, std::uint64_t counter) {
  const Instruction increment = {{}, guest_address, 0, 0, {}};
  operands_.mark(guest_address);
  operands_.begin(increment);
  const std::uint8_t value = operands_.take();
  const Operand place = operands_.constant(increment, counter);
  out_.emit(kLoad32, value, place);
  out_.emit(kLea32, value, at(value, 1));
  out_.emit({kStore.byte}, value, place);
  operands_.give_back();
  operands_.mark(guest_address);
}

void Translator::branch(const Step& step, std::size_t index) {
  operands_.settle(step.address);
  const std::optional<std::uint64_t> counters = step.kind == Kind::kBranch && !request_->module.is_changing
                                                    ? request_->branches.counters_of(step.address, request_->memory)
                                                    : std::nullopt;
  if (counters) {
    count(step.address, *counters + offsetof(BranchCounts::Counters, reached));
  }
  const Label* label = step.goes_to <= index ? &labels_[step.goes_to] : nullptr;
  if (label != nullptr && label->preloaded != kNoRegister) {
    operands_.preload(label->preloaded);
  }
  const std::uint8_t kind = step.kind == Kind::kBranch ? step.opcode.byte & 15 : kJump;
  const std::uint8_t short_opcode = kind == kJump ? 0xeb : 0x70 | kind;
  std::uint16_t skip = 0;
  if (step.kind == Kind::kCountedBranch) {
    // These reach only 127 bytes, so one goes to a jump, which is otherwise skipped.
    out_.value(0x67, step.operand.is_narrow ? 1 : 0);
    out_.bytes({step.opcode.byte, 2});
    operands_.forget_scratch();
    operands_.mark(step.next());
    out_.bytes({0xeb, 0});
    skip = out_.size();
    operands_.mark(step.target);
  }

  if (step.goes_to == Step::kOutside) {
    to_guest(kind, step.target);
  } else if (label == nullptr && step.goes_to - index <= short_steps_) {
    out_.bytes({short_opcode, 0});
    forward_branches_.push_back({static_cast<std::uint16_t>(out_.size() - 1), step.goes_to, true});
  } else if (label == nullptr) {
    forward_branches_.push_back({branch_opcode(kind), step.goes_to, false});
  } else if (const int distance = label->offset - (out_.size() + 2); distance >= INT8_MIN) {
    out_.bytes({short_opcode, static_cast<std::uint8_t>(distance)});
  } else {
    aim(branch_opcode(kind), label->offset);
  }
  if (skip != 0) {
    out_.change(skip - 1, out_.size() - skip, 1);
  }
  if (counters) {
    count(step.next(), *counters + offsetof(BranchCounts::Counters, not_taken));
  }
}

void Translator::push_return_address(const Step& step, std::uint8_t holder) {
  out_.move(holder, step.next());
  const Operand top = operands_.confined(step.address, operands_.address(step, at(kRsp, -8)));
  out_.emit(kStore, holder, top);
  operands_.move_stack(-8);
}

void Translator::probe(std::uint8_t name) { out_.emit(kLoad32, name, at(kRsp, -kProbeDistance)); }

// The guest has its own return address on its own stack. The real call only lets the processor predict the return.
void Translator::call(const Step& step) {
  operands_.begin(step);
  push_return_address(step, operands_.take());
  operands_.mark(step.target);
  operands_.give_back();
  if (step.target == step.next()) {
    return;  // It only wants its own address.
  }
  operands_.settle(step.target);
  probe(kR10);
  to_guest(kCall, step.target);
  check_return(step);
}

// To r10, with the guest's rcx at home.
void Translator::look_up(bool is_call) {
  out_.emit(kLoad, kRcx, operands_.slot(offsetof(Slots, table)));
  out_.emit({0x89, Opcode::kData16}, kR10, in_register(kRcx));
  out_.emit({0xff}, is_call ? 2 : 4, {.index = kRcx, .shift = 3});
  operands_.keep_borrowed();
}

void Translator::indirect_branch(const Step& step) {
  if (!step.operand.is_memory && step.operand.base == kRsp) {
    operands_.settle(step.address);
  }
  operands_.save_scratch();
  operands_.begin(step);
  const Operand target =
      step.operand.is_memory ? operands_.confined(step) : in_register(operands_.host_of(step.operand.base));
  if (target.is_memory || target.base != kR10) {
    out_.emit(kLoad, kR10, target);
  }
  operands_.give_back();
  operands_.mark(step.address);
  operands_.reserve_scratch();
  operands_.borrow(kRcx);
  if (step.kind == Kind::kIndirectJump) {
    operands_.settle(step.address);
    return look_up(false);
  }
  push_return_address(step, kRcx);
  operands_.mark(Point::kInR10);
  operands_.give_back(bit(kRcx));
  operands_.settle(Point::kInR10);
  probe(kRcx);
  look_up(true);
  check_return(step);
}

void Translator::return_to_caller(const Step& step, bool is_jump) {
  operands_.save_scratch();
  operands_.begin(step);
  out_.emit(kLoad, kR10, operands_.confined(step, at(kRsp)));
  out_.emit(kLea, kR11, at(kR11, operands_.stack_offset() + 8 + static_cast<std::uint16_t>(step.immediate)));
  operands_.forget_stack();
  operands_.mark(Point::kInR10);
  if (is_jump) {
    to_gate(kJump, Exit::kLookUp);
  } else {
    out_.bytes({0xc3});
  }
}

// Goes on if r10 is `address`, with the flags unchanged and rcx back from its home. Gives the displacement of the jump
// that is taken otherwise.
std::uint16_t Translator::check_target(std::uint64_t address, bool check_all_bits) {
  if (check_all_bits) {
    out_.move(kRcx, -address);
    out_.emit(kLea, kRcx, {.base = kRcx, .index = kR10});
  } else {
    out_.emit(kLea32, kRcx, at(kR10, static_cast<std::int32_t>(-address)));
  }
  out_.bytes({0xe3, 0});  // jrcxz
  const std::uint16_t skip = out_.size();
  align_branch(kJump);
  to_gate(kJump, Exit::kMiss);
  out_.change(skip - 1, out_.size() - skip, 1);
  out_.emit(kLoad, kRcx, operands_.home(kRcx));
  return skip + out_.code()[skip - 1] - 4;
}

// After longjmp or an exception, the real stack has calls that the guest has left. A return that comes here in error
// loses its flags to the comparison. The ABI keeps none across a return, and a function that passes its caller a flag
// all the same does return there. To see the loss, it would also have to rewrite its return address or switch stacks.
void Translator::check_return(const Step& step) {
  operands_.forget_scratch();
  operands_.forget_x87();
  operands_.mark(Point::kInR10);
  if (trace_.needs_flags(step.next())) {
    operands_.borrow(kRcx);
    aim(check_target(step.next(), false), std::int64_t{gate_offset(Exit::kLookUpAgain)} - request_->origin);
    operands_.keep_borrowed();
  } else {
    out_.emit({0x81}, 7, in_register(kR10));  // cmp
    out_.value(step.next(), 4);
    to_gate(kIfNotEqual, Exit::kLookUp);
  }
}

// Compares the guest's code with what was translated, as far as the next branch or chance for it to change.
void Translator::check_bytes(std::size_t first) {
  const std::span<const Step> steps = trace_.steps();
  std::vector<std::uint8_t> expected;
  checked_steps_ = first;
  for (bool goes_on = true; goes_on;) {
    const Step& step = steps[checked_steps_++];
    expected.insert(expected.end(), step.bytes.begin(), step.bytes.begin() + step.length);
    goes_on = checked_steps_ < steps.size() && !steps[checked_steps_].is_label && step.kind < Kind::kBranch &&
              (!step.writes_memory || step.operand.base == kRsp);
  }

  const std::uint64_t address = steps[first].address;
  const bool keeps_flags = trace_.needs_flags(address);
  const unsigned size = std::bit_floor(std::min<std::size_t>(expected.size(), 8));
  const std::uint8_t traits = size == 8 ? Opcode::kWide : size == 2 ? Opcode::kData16 : 0;
  Instruction comparison = {{}, address, 0, 0, {}};
  comparison.used = bit(kRcx);
  for (std::size_t done = 0; done < expected.size(); done += size) {
    const std::size_t offset = std::min(done, expected.size() - size);
    std::uint64_t word = 0;
    std::memcpy(&word, &expected[offset], size);
    operands_.begin(comparison);
    const Operand bytes = operands_.constant(comparison, address + offset);
    if (!keeps_flags && bytes.base == kNoRegister) {
      out_.move(kR10, word);
      out_.emit({static_cast<std::uint8_t>(size == 1 ? 0x3a : 0x3b), traits}, kR10, bytes);  // cmp
      departures_.push_back({branch_opcode(kIfNotEqual), address, Exit::kChangedCode});
      continue;
    }
    const Opcode extend = {static_cast<std::uint8_t>(size == 1 ? 0xb6 : 0xb7), 0, 1};  // movzx
    out_.emit(size < 4 ? extend : Opcode{kLoad.byte, traits}, kR10, bytes);
    operands_.borrow(kRcx);
    departures_.push_back({check_target(word, true), address, Exit::kChangedCode, true});
    operands_.keep_borrowed();
    operands_.mark(address);
  }
  operands_.forget_scratch();
}

}  // namespace cheri_jni::translator
