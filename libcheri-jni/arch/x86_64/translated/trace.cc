#include "libcheri-jni/arch/x86_64/translated/trace.h"

#include <algorithm>
#include <ranges>

namespace cheri_jni::translator {
namespace {

constexpr std::size_t kMostSteps = 240;  // So that no block can fill the assembler.
constexpr std::size_t kMostCopies = 16;  // Of instructions that other blocks have.
constexpr int kMostLookAhead = 24;

}  // namespace

void Trace::choose(const Request& request) {
  request_ = &request;
  path_.read = {};
  aside_.read = {};
  steps_.clear();
  read_steps();
  find_labels();
}

bool Trace::decode(std::uint64_t address, Instruction& instruction, Buffer& to_fill) {
  const Module& module = request_->module;
  if (!module.holds(address)) {
    return false;
  }
  const Buffer& buffer = path_.holds(address) ? path_ : to_fill;
  if (!buffer.holds(address)) {
    const std::size_t size = std::min<std::uint64_t>(to_fill.bytes.size(), module.executable_end - address);
    to_fill.read = request_->memory.read_some(address, std::span(to_fill.bytes).first(size));
    to_fill.address = address;
  }
  return decoder_.decode(buffer.read.subspan(address - buffer.address), address, instruction);
}

// A trace that meets translated code would end with a jump. It copies that code instead, if a few instructions of it
// close a loop or reach a jump of the guest's own.
void Trace::read_steps() {
  const Module& module = request_->module;
  std::size_t first_copy = kMostSteps;
  std::size_t worth_keeping = 0;
  std::uint64_t address = request_->address;
  std::uint64_t address_after_kept = 0;
  runs_.assign(1, 0);
  while (steps_.size() < kMostSteps && (runs_.size() == 1 || index_of(address) == Step::kOutside)) {
    if (first_copy == kMostSteps && module.holds(address) && Places::is_code(module.places.find(address))) {
      first_copy = worth_keeping = steps_.size();
      address_after_kept = address;
    }
    const bool is_copy = first_copy != kMostSteps;
    Step& step = steps_.emplace_back();
    if (!decode(address, step, path_)) {
      steps_.pop_back();
      break;
    }
    if (address == request_->refused || (step.kind == Kind::kGather && request_->memory.mask > UINT32_MAX)) {
      step.kind = Kind::kEmulated;
    }
    if (step.kind == Kind::kCall && !module.is_changing) {
      skip_linkage_table(step);
    }
    address = step.next();
    if (step.kind == Kind::kJump && !is_copy && !module.is_changing && index_of(step.target) == Step::kOutside) {
      step.kind = Kind::kNothing;
      address = step.target;
      runs_.push_back(steps_.size());
    } else if (step.kind == Kind::kBranch && !is_copy && request_->branches.is_mostly_taken(step.address) &&
               !module.is_changing && index_of(step.target) == Step::kOutside) {
      step.opcode.byte ^= 1;  // The opposite condition.
      std::swap(address, step.target);
      runs_.push_back(steps_.size());
    } else if (!step.falls_through()) {
      return;
    } else if (is_copy) {
      if (step.is_direct_branch() && index_of(step.target) < first_copy) {
        worth_keeping = steps_.size();
        address_after_kept = address;
      }
      if (steps_.size() - first_copy >= kMostCopies || step.kind == Kind::kCall || step.kind == Kind::kIndirectCall) {
        break;
      }
    }
  }
  if (steps_.empty()) {
    return;
  }
  if (first_copy != kMostSteps && index_of(address) == Step::kOutside) {
    steps_.resize(worth_keeping);
    address = address_after_kept;
  }
  end_with_jump(address);
}

// A call of code that only jumps through a pointer becomes a call through that pointer.
void Trace::skip_linkage_table(Step& call) {
  Instruction first;
  if (decode(call.target, first, aside_) && (first.kind != Kind::kNothing || decode(first.next(), first, aside_)) &&
      first.kind == Kind::kIndirectJump && first.base == Form::Base::kRip && call.target != call.next()) {
    first.kind = Kind::kIndirectCall;
    first.address = call.address;
    first.length = call.length;
    static_cast<Instruction&>(call) = first;
  }
}

void Trace::end_with_jump(std::uint64_t address) {
  Step& jump = steps_.emplace_back();
  jump.kind = Kind::kJump;
  jump.length = 0;
  jump.address = address;
  jump.target = address;
}

std::uint16_t Trace::index_of(std::uint64_t address) const {
  std::size_t end = steps_.size() - (!steps_.empty() && steps_.back().length == 0 ? 1 : 0);
  for (const std::size_t begin : std::views::reverse(runs_)) {
    if (begin < end && address >= steps_[begin].address && address <= steps_[end - 1].address) {
      const auto step = std::ranges::lower_bound(&steps_[begin], &steps_[end - 1], address, {}, &Step::address);
      if (step->address == address) {
        return step - steps_.data();
      }
    }
    end = std::min(begin, end);
  }
  return Step::kOutside;
}

void Trace::find_labels() {
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    Step& step = steps_[index];
    step.goes_to = step.is_direct_branch() ? index_of(step.target) : Step::kOutside;
    if (step.goes_to != Step::kOutside) {
      steps_[step.goes_to].is_label = true;
      steps_[step.goes_to].loop_end = step.goes_to <= index ? index : Step::kOutside;
    }
  }
}

bool Trace::needs_flags(std::uint64_t address) {
  std::uint16_t kept = 0x8d5;
  Instruction decoded;
  std::size_t index = index_of(address);  // For as long as the path is that of the steps.
  for (int count = 0; count < kMostLookAhead; ++count, ++index) {
    if (index >= steps_.size() && !decode(address, decoded, aside_)) {
      return true;
    }
    const Instruction& instruction = index < steps_.size() ? steps_[index] : decoded;
    if ((instruction.flags_read & kept) != 0) {
      return true;
    }
    kept &= ~instruction.flags_replaced;
    if (kept == 0) {
      return false;
    }
    switch (instruction.kind) {
      case Kind::kJump:
      case Kind::kCall:
        if (request_->module.is_changing) {
          return true;
        }
        address = instruction.target;
        index = Step::kOutside;
        break;
      case Kind::kBranch:
      case Kind::kCountedBranch:
      case Kind::kIndirectJump:
      case Kind::kIndirectCall:
      case Kind::kReturn:
        return true;
      default:
        address = instruction.next();
    }
  }
  return true;
}

}  // namespace cheri_jni::translator
