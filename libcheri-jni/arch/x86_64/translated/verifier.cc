// Why translated code is safe, whatever the translator wrote.
//
// It runs with the guest's base in gs if the kernel allows, and with rsp on the call stack (state.h). The guest's range
// is at least 4 GiB, and has kGuardSize inaccessible bytes on either side. All other registers may hold anything. By
// induction on the instructions run:
//
// 1. Only checked instructions run. A block is decoded from its first byte to its last, and cannot run off its end. A
//    direct branch goes to a target in its block, or to a gate. The code cache points branches, and entries of the
//    table, only at targets and gates. An indirect branch is a fixed sequence that reads one of the table's 65,536
//    entries, or calls the x87 gate.
// 2. `ret` goes to a target or a gate. Nothing names rsp but calls, `ret` and the probe, so the call stack holds only
//    what calls pushed, and the word after each call is a target. The gates catch its underflow. Each call comes
//    straight after a probe, which faults before it overflows.
// 3. Memory is touched only in these ways:
//    - gs with a 32-bit address, which the processor wraps, also for each element of a gather;
//    - gs with a masked register and a displacement of at most half a guard;
//    - a masked register to which the base was just added, and such a displacement. Where the kernel offers no gs, the
//      first two are refused, and this takes their place;
//    - a string instruction whose pointers were just made by adding the base to a masked register. It moves by small
//      steps, so it meets a guard before it leaves;
//    - a slot, at a fixed offset from fs. Only the homes of guest registers can be written.
//    No operand is larger than 108 bytes, and a bit's number in a register is below 256, so none passes a guard.
// 4. What is known of a register holds only along straight code. Every instruction from the one after a fact was made
//    to the last that needs it is no target.
// 5. No allowed instruction changes anything but general and vector registers, the flags that the gates reset, MXCSR
//    and the x87 unit. The last is used only after a call of its gate, which swaps it. None reads rsp, rip, a segment
//    or the address of the last x87 instruction, which are the host's.
//
// A signal can arrive anywhere, and its frame goes below rsp, out of the guest's reach. A thread that signals.cc stops
// goes on only through the gates. This file trusts Zydis to decode as the processor does, and so refuses every prefix
// that processors disagree on or ignore.
#include "libcheri-jni/arch/x86_64/translated/verifier.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <initializer_list>
#include <utility>

#include "libcheri-jni/arch/x86_64/translated/allowed.h"
#include "libcheri-jni/arch/x86_64/translated/gates.h"
#include "libcheri-jni/arch/x86_64/translated/known_instructions.h"
#include "libcheri-jni/arch/x86_64/translated/state.h"

namespace cheri_jni::translator {
namespace {

using ByteSpan = std::span<const std::uint8_t>;

// Code that is allowed only as a whole.
class Sequence {
 public:
  Sequence& bytes(std::initializer_list<std::uint8_t> more) {
    bytes_.insert(bytes_.end(), more);
    return *this;
  }
  Sequence& word(std::int64_t value) {
    for (int shift = 0; shift < 32; shift += 8) {
      bytes_.push_back(static_cast<std::uint8_t>(value >> shift));
    }
    first_four_ = static_cast<std::uint32_t>(first_word(bytes_));
    return *this;
  }
  [[nodiscard]] bool starts(ByteSpan code) const {
    return static_cast<std::uint32_t>(first_word(code)) == first_four_ && code.size() >= size() &&
           std::ranges::equal(bytes_, code.first(size()));
  }
  [[nodiscard]] std::size_t size() const { return bytes_.size(); }

 private:
  std::vector<std::uint8_t> bytes_;
  std::uint32_t first_four_ = 0;
};

std::int64_t signed_value(ByteSpan bytes, unsigned size) {
  const unsigned unused_bits = (64 - 8 * size) % 64;
  return size == 0 ? 0 : static_cast<std::int64_t>(first_word(bytes) << unused_bits) >> unused_bits;
}

}  // namespace

class Verifier::Checker {
 public:
  Checker(std::int32_t slots, bool has_gs) : slots_(slots), has_gs_(has_gs) {
    // mov rcx, fs:[table]; mov cx, r10w; jmp or call [rcx * 8]
    table_jump_.bytes({0x64, 0x48, 0x8b, 0x0c, 0x25})
        .word(slot(offsetof(Slots, table)))
        .bytes({0x66, 0x44, 0x89, 0xd1});
    table_call_ = table_jump_;
    table_jump_.bytes({0xff, 0x24, 0xcd}).word(0);
    table_call_.bytes({0xff, 0x14, 0xcd}).word(0);
    x87_call_.bytes({0x64, 0xff, 0x14, 0x25}).word(slot(offsetof(Slots, x87_gate)));  // call fs:[x87_gate]
    probes_[0].bytes({0x8b, 0x8c, 0x24}).word(-kProbeDistance);                       // mov ecx, [rsp - distance]
    probes_[1].bytes({0x44, 0x8b, 0x94, 0x24}).word(-kProbeDistance);                 // The same to r10d.
  }

  Verdict check(ByteSpan block, std::uint32_t origin) {
    marks_.assign(block.size(), 0);
    branches_.clear();
    forget_all();
    falls_through_ = true;
    for (here_ = 0; here_ < block.size(); here_ = next_) {
      marks_[here_] = Verdict::kTarget;
      if (const char* objection = step(block.subspan(here_))) {
        return {objection, here_, {}};
      }
    }
    if (falls_through_) {
      return {"runs off the end of its block", here_, {}};
    }
    for (const auto& [from, to] : branches_) {
      const auto in_cache = static_cast<std::uint64_t>(origin + to);
      const bool is_gate =
          to < 0 && in_cache < gate_offset(Exit::kChangedCode) + kGateSize && in_cache % kGateSize == 0;
      if (!is_gate && (static_cast<std::uint64_t>(to) >= block.size() || (marks_[to] & Verdict::kTarget) == 0)) {
        return {"branches to what is no target", from, {}};
      }
    }
    return {nullptr, 0, marks_};
  }

 private:
  enum class Is : std::uint8_t { kAnything, kByte, kMasked, kBase, kInside, kDone };

  struct Fact {
    Is is = Is::kAnything;
    std::uint32_t since = 0;  // The end of the instruction that made it.
  };

  [[nodiscard]] std::int64_t slot(std::size_t offset) const { return slots_ + static_cast<std::int64_t>(offset); }

  void forget_all() {
    registers_ = {};
    x87_gate_ = {};
    probe_ = {};
  }

  // If the fact holds, nothing may now branch past where it was made.
  bool rely_on(Fact& fact, Is wanted) {
    if (fact.is != wanted) {
      return false;
    }
    for (; fact.since <= here_; ++fact.since) {
      marks_[fact.since] &= ~Verdict::kTarget;
    }
    return true;
  }

  const char* step(ByteSpan code) {
    Fact probe = std::exchange(probe_, {});
    const auto is = [&](const Sequence& sequence) {
      next_ = here_ + sequence.size();
      return sequence.starts(code);
    };
    falls_through_ = true;
    if (is(probes_[0]) || is(probes_[1])) {
      forget_all();
      probe_ = {Is::kDone, next_};
      return nullptr;
    }
    if (is(x87_call_)) {
      x87_gate_ = {Is::kDone, next_};
      return nullptr;
    }
    if (is(table_jump_)) {
      return transfer(Flow::kJump, probe);
    }
    if (is(table_call_)) {
      return transfer(Flow::kCall, probe);
    }

    const Shape& shape = find_shape(code);
    if (shape.objection != nullptr) {
      return shape.objection;
    }
    next_ = here_ + shape.length;
    const std::int64_t displacement = signed_value(code.subspan(shape.fixed_length), shape.displacement_size);
    if (shape.flow == Flow::kNext) {
      return compute(shape, displacement);
    }
    if (shape.flow != Flow::kReturn) {
      branches_.emplace_back(here_, next_ + displacement);
      if (shape.displacement_size == 4) {
        marks_[next_ - 4] = Verdict::kDisplacement;
      }
    }
    registers_[kRcx] = {};  // `loop` counts in it.
    return transfer(shape.flow, probe);
  }

  const Shape& find_shape(ByteSpan code) {
    if (const Shape* known = known_.find(code); known != nullptr && known->length <= code.size()) {
      return *known;
    }
    decoded_ = shape_of(code);
    if (decoded_.objection == nullptr) {
      known_.add(code, decoded_.fixed_length, decoded_);
    }
    return decoded_;
  }

  const char* transfer(Flow flow, Fact& probe) {
    if (flow == Flow::kCall && !rely_on(probe, Is::kDone)) {
      return "calls without a probe";
    }
    if (flow != Flow::kBranch) {
      forget_all();
    }
    falls_through_ = flow == Flow::kBranch || flow == Flow::kCall;
    return nullptr;
  }

  const char* compute(const Shape& shape, std::int64_t displacement) {
    if (shape.uses_x87 && !rely_on(x87_gate_, Is::kDone)) {
      return "uses the x87 unit without calling its gate";
    }
    if (shape.bit_number != Shape::kNoRegister && !rely_on(registers_[shape.bit_number], Is::kByte)) {
      return "has a bit number of any size";
    }
    if (const char* objection = check_access(shape, displacement)) {
      return objection;
    }
    const Is result = result_of(shape, displacement);
    for (unsigned written = shape.written; written != 0; written &= written - 1) {
      registers_[std::countr_zero(written)] = {result, next_};
    }
    return nullptr;
  }

  const char* check_access(const Shape& shape, std::int64_t displacement) {
    constexpr std::int64_t kReach = kGuardSize / 2;
    if (!has_gs_ && (shape.access == Access::kNarrow || shape.access == Access::kMasked)) {
      return "uses gs, which does not hold its base";
    }
    switch (shape.access) {
      case Access::kNone:
      case Access::kNarrow:
        return nullptr;
      case Access::kMasked:
      case Access::kInside:
        if (displacement < -kReach || displacement > kReach) {
          return "has a displacement that passes the guard";
        }
        if (shape.access == Access::kInside) {
          return rely_on(registers_[shape.base], Is::kInside) ? nullptr : "has an address that is not confined";
        }
        return rely_on(registers_[shape.base], Is::kMasked) ? nullptr : "has an address that is not masked";
      case Access::kSlot: {
        const bool only_reads = shape.operation == Operation::kLoad || shape.operation == Operation::kMask ||
                                shape.operation == Operation::kAdd;
        const std::int64_t end = slot(only_reads ? offsetof(Slots, table) : offsetof(Slots, fs_base));
        return displacement >= slots_ && displacement + shape.access_size <= end ? nullptr : "reaches past its slots";
      }
      case Access::kString:
        for (const Register pointer : {kRsi, kRdi}) {
          if ((shape.pointers >> pointer & 1) != 0 && !rely_on(registers_[pointer], Is::kInside)) {
            return "has a string pointer that may be outside";
          }
        }
        return nullptr;
    }
    return "has an unknown kind of access";
  }

  // What is known of the register that the instruction writes. Each of these writes only one.
  Is result_of(const Shape& shape, std::int64_t displacement) {
    const auto reads = [&](std::size_t offset) {
      return shape.access == Access::kSlot && displacement == slot(offset);
    };
    switch (shape.operation) {
      case Operation::kExtendByte:
        return Is::kByte;
      case Operation::kMove32:
        return Is::kMasked;
      case Operation::kMask:
        return reads(offsetof(Slots, mask)) ? Is::kMasked : Is::kAnything;
      case Operation::kLoad:
        return reads(offsetof(Slots, base)) ? Is::kBase : Is::kAnything;
      case Operation::kAdd:
        return reads(offsetof(Slots, base)) && rely_on(registers_[std::countr_zero(shape.written)], Is::kMasked)
                   ? Is::kInside
                   : Is::kAnything;
      case Operation::kSum:
        return displacement == 0 && registers_[shape.index].is == Is::kBase &&
                       rely_on(registers_[shape.base], Is::kMasked) && rely_on(registers_[shape.index], Is::kBase)
                   ? Is::kInside
                   : Is::kAnything;
      case Operation::kOther:
        break;
    }
    return Is::kAnything;
  }

  std::int32_t slots_;
  bool has_gs_;
  Sequence table_jump_;
  Sequence table_call_;
  Sequence x87_call_;
  std::array<Sequence, 2> probes_;
  KnownInstructions<Shape> known_;
  Shape decoded_;

  std::vector<std::uint8_t> marks_;
  std::vector<std::pair<std::uint32_t, std::int64_t>> branches_;
  std::array<Fact, 16> registers_;
  Fact x87_gate_;
  Fact probe_;
  std::uint32_t here_ = 0;
  std::uint32_t next_ = 0;
  bool falls_through_ = true;
};

Verifier::Verifier(std::int32_t slots, bool has_gs) : checker_(std::make_unique<Checker>(slots, has_gs)) {}
Verifier::~Verifier() = default;

Verdict Verifier::check(std::span<const std::uint8_t> block, std::uint32_t origin) {
  return checker_->check(block, origin);
}

}  // namespace cheri_jni::translator
