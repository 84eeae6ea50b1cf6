#include "libcheri-jni/arch/x86_64/translated/trace.h"

#include <algorithm>

namespace cheri_jni::translator {
namespace {

constexpr std::size_t kMostSteps = 240;   // So that no block can fill the assembler.
constexpr std::size_t kMostCopies = 24;   // Of instructions that other blocks have.
constexpr int kMostLookAhead = 24;

}  // namespace

void Trace::choose(const Request& request) {
  request_ = &request;
  buffered_ = {};
  steps_.clear();
  read_steps();
  find_labels();
}

bool Trace::decode(std::uint64_t address, Instruction& instruction) {
  const Module& module = request_->module;
  if (!module.holds(address)) {
    return false;
  }
  if (address < buffered_address_ || address + kLongestInstruction > buffered_address_ + buffered_.size()) {
    const std::size_t size = std::min<std::uint64_t>(buffer_.size(), module.executable_end - address);
    buffered_ = request_->memory.read_some(address, std::span(buffer_).first(size));
    buffered_address_ = address;
  }
  return decoder_.decode(buffered_.subspan(address - buffered_address_), address, instruction);
}

// A trace that meets translated code would end with a jump that the guest's code does not have. So it copies that
// code if a few instructions reach a jump of the guest's own, or close a loop.
void Trace::read_steps() {
  std::size_t first_copy = 0;
  std::size_t worth_keeping = 0;
  std::uint64_t first_copy_address = 0;
  for (std::uint64_t address = request_->address; steps_.size() < kMostSteps;) {
    if (first_copy_address == 0 && !steps_.empty() && Places::is_code(request_->module.places.find(address))) {
      first_copy = worth_keeping = steps_.size();
      first_copy_address = address;
    }
    Step& step = steps_.emplace_back();
    if (!decode(address, step)) {
      steps_.pop_back();
      break;
    }
    if (address == request_->refused || (step.kind == Kind::kGather && request_->memory.mask > UINT32_MAX)) {
      step.kind = Kind::kEmulated;
    }
    if (!step.falls_through()) {
      return;
    }
    if (first_copy_address != 0) {
      if (step.is_direct_branch() && step.target >= request_->address && step.target < first_copy_address) {
        worth_keeping = steps_.size();
      }
      if (steps_.size() - first_copy >= kMostCopies || step.kind == Kind::kCall || step.kind == Kind::kIndirectCall) {
        break;
      }
    }
    address = step.next();
  }
  if (first_copy_address != 0) {
    steps_.resize(worth_keeping);
  }
}

void Trace::find_labels() {
  for (Step& step : steps_) {
    step.goes_to = Step::kOutside;
    step.loop_end = Step::kOutside;
  }
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    Step& step = steps_[index];
    if (!step.is_direct_branch()) {
      continue;
    }
    const auto label = std::ranges::lower_bound(steps_, step.target, {}, &Step::address);
    if (label != steps_.end() && label->address == step.target) {
      step.goes_to = label - steps_.begin();
      label->is_label = true;
      label->loop_end = step.goes_to <= index ? index : Step::kOutside;
    }
  }
}

bool Trace::needs_flags(std::uint64_t address) {
  std::uint16_t kept = 0x8d5;
  Instruction instruction;
  for (int count = 0; count < kMostLookAhead && decode(address, instruction); ++count) {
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
        break;
      case Kind::kIndirectJump:
        // The loader's lazy binding loses the flags on a jump through the procedure linkage table.
        return instruction.base != Form::Base::kRip || request_->module.is_changing;
      case Kind::kBranch:
      case Kind::kCountedBranch:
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
