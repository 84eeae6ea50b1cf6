// HotSpot gives C a copy. The array itself will do as well if, on every path from the call:
//
// 1. the pointer stays where we can follow it;
// 2. the elements are not used once Java, another thread or unknown code may have had a turn to change the array;
// 3. what is written is released to the same array, before that turn and before any array is read through JNI.
//
// Whether two references name one array is known only to the host. It turns the loan into a copy before the thread
// writes that array in any other way.
#include "compiler/arrays/array_uses.h"

#include <set>

#include "compiler/arrays/points_to.h"
#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/verifier/accesses.h"
#include "libcheri-jni/abi/operations.h"

namespace cheri_jni::compiler {
namespace {

constexpr std::uint64_t kCommit = 1;
constexpr std::uint64_t kAbort = 2;

// What an instruction may do that matters to one loan.
enum ArrayEffect : std::uint8_t { kReads = 1, kWrites = 2, kGivesTurn = 4, kReadsAnArray = 8 };

// One call of Get<Type>ArrayElements.
class LoanAnalysis {
 public:
  LoanAnalysis(CallInst& get, const JniCalls& calls, const PointsTo& pointers)
      : get_(get), calls_(calls), pointers_(pointers) {}

  abi::ArrayUse run() {
    if (pointers_.escapes(&get_) || !follow(get_.getNextNode(), nullptr, {})) {
      return abi::ArrayUse::kUnknown;
    }
    while (!pending_.empty()) {
      const auto [from, to, state] = pending_.pop_back_val();
      if (!follow(&to->front(), from, state)) {
        return abi::ArrayUse::kUnknown;
      }
    }
    return is_ever_written_ ? abi::ArrayUse::kWrites : abi::ArrayUse::kReads;
  }

 private:
  struct State {
    bool is_dirty = false;  // There may be writes that a copy would still hide.
    bool is_stale = false;  // The array may have changed since a copy would have been made.

    auto operator<=>(const State&) const = default;
  };
  using Edge = std::tuple<BasicBlock*, BasicBlock*, State>;

  // Says whether the rules hold to the end of the block, which was entered `from` another.
  bool follow(Instruction* first, const BasicBlock* from, State state) {
    BasicBlock* block = first->getParent();
    for (Instruction& instruction : make_range(first->getIterator(), block->end())) {
      if (&instruction == &get_) {
        return false;
      }
      const auto* site = dyn_cast<CallInst>(&instruction);
      if (!calls_.lookup(site).releases_elements()) {
        if (!apply(effects_of(instruction), state)) {
          return false;
        }
        continue;
      }
      if (!pointers_.may_point_to(site->getArgOperand(2), &get_)) {
        continue;
      }
      const Value* chosen = site->getArgOperand(3);
      const auto* mode = dyn_cast<ConstantInt>(from != nullptr ? chosen->DoPHITranslation(block, from) : chosen);
      const auto is_mode = [&](std::uint64_t wanted) { return mode != nullptr && mode->equalsInt(wanted); };
      if (state.is_stale && !is_mode(kAbort)) {
        return false;
      }
      if (is_certainly_released_by(*site)) {
        if (state.is_dirty && !((is_mode(0) || is_mode(kCommit)) && is_paired_with(*site))) {
          return false;
        }
        if (is_mode(0) || is_mode(kAbort)) {
          return true;
        }
        state.is_dirty = false;
      } else if (state.is_dirty) {
        return false;
      }
    }
    for (BasicBlock* next : successors(block)) {
      if (next != successor_if_null(*block) && visited_.emplace(block, next, state).second) {
        pending_.emplace_back(block, next, state);
      }
    }
    return !(state.is_dirty && isa<ReturnInst>(block->getTerminator()));
  }

  // A call's effects come in any order.
  bool apply(unsigned effects, State& state) {
    is_ever_written_ |= (effects & kWrites) != 0;
    state.is_dirty |= (effects & kWrites) != 0;
    state.is_stale |= (effects & kGivesTurn) != 0;
    return !(state.is_stale && (state.is_dirty || (effects & kReads) != 0)) &&
           !(state.is_dirty && (effects & kReadsAnArray) != 0);
  }

  [[nodiscard]] bool is_certainly_released_by(const CallInst& release) const {
    return all_of(sources_of(release.getArgOperand(2)),
                  [&](const Value* source) { return source == &get_ || isa<ConstantPointerNull>(source); });
  }

  [[nodiscard]] bool is_paired_with(const CallInst& release) const {
    return release.getArgOperand(1) == get_.getArgOperand(1) &&
           calls_.lookup(&release).name().drop_front(strlen("Release")) ==
               calls_.lookup(&get_).name().drop_front(strlen("Get"));
  }

  [[nodiscard]] const BasicBlock* successor_if_null(BasicBlock& block) const {
    ICmpInst::Predicate predicate{};
    BasicBlock* if_true = nullptr;
    BasicBlock* if_false = nullptr;
    if (!match(block.getTerminator(), m_Br(m_ICmp(predicate, m_Specific(&get_), m_Zero()), if_true, if_false)) ||
        !ICmpInst::isEquality(predicate) || if_true == if_false) {
      return nullptr;
    }
    return predicate == ICmpInst::ICMP_EQ ? if_true : if_false;
  }

  unsigned effects_of(Instruction& instruction) {
    unsigned effects = own_effects_of(instruction);
    if (const auto* site = dyn_cast<CallInst>(&instruction)) {
      SmallSetVector<Function*, 2> reached = pointers_.callees_of(*site).analysed;
      for (std::size_t index = 0; index < reached.size(); ++index) {
        const Summary& summary = summary_of(*reached[index]);
        effects |= summary.effects;
        reached.insert(summary.callees.begin(), summary.callees.end());
      }
    }
    return effects;
  }

  struct Summary {
    unsigned effects = 0;
    SmallSetVector<Function*, 2> callees;
  };

  // What a failed assertion prints on its way out does not count.
  const Summary& summary_of(Function& function) {
    const auto [place, is_new] = summaries_.try_emplace(&function);
    Summary& summary = place->second;
    if (is_new) {
      for (Instruction& instruction : instructions(function)) {
        const auto* site = dyn_cast<CallInst>(&instruction);
        if (site != nullptr && site->doesNotReturn() && all_of(site->args(), IsaPred<Constant>)) {
          continue;
        }
        summary.effects |= own_effects_of(instruction);
        if (site != nullptr) {
          summary.callees.set_union(pointers_.callees_of(*site).analysed);
        }
      }
    }
    return summary;
  }

  [[nodiscard]] unsigned own_effects_of(Instruction& instruction) const {
    unsigned effects = gives_turn(instruction) ? kGivesTurn : 0;
    for (const Access& access : accesses_of(instruction)) {
      if (pointers_.may_point_to(access.operand->get(), &get_)) {
        effects |= implies(access.permission, abi::Permission::kStore) ? kWrites : kReads;
      }
    }
    const auto* site = dyn_cast<CallInst>(&instruction);
    if (site == nullptr) {
      return effects;
    }
    const JniCall call = calls_.lookup(site);
    if (call.is_quiet() && any_of(site->args(), [&](const Use& each) { return pointers_.may_point_to(each, &get_); })) {
      effects |= call.only_reads_memory() ? kReads : kWrites;
    }
    return effects | (call.reads_array() ? kReadsAnArray : 0);
  }

  [[nodiscard]] bool gives_turn(const Instruction& instruction) const {
    const auto* site = dyn_cast<CallInst>(&instruction);
    if (site == nullptr) {
      const auto* assignment = dyn_cast<StoreInst>(&instruction);
      return (instruction.isAtomic() && !isa<LoadInst>(instruction)) ||
             (assignment != nullptr && assignment->isVolatile() &&
              !isa<AllocaInst>(getUnderlyingObject(assignment->getPointerOperand())));
    }
    if (primitive_of(site) == Primitive::kHostCall) {
      static constexpr std::uint64_t kQuietOperations[] = {CHERI_JNI_ALLOCATE,   CHERI_JNI_ALLOCATE_ZEROED,
                                                           CHERI_JNI_REALLOCATE, CHERI_JNI_FREE,
                                                           CHERI_JNI_ABORT,      CHERI_JNI_THREAD_IDENTITY};
      const auto* operation = dyn_cast<ConstantInt>(site->getArgOperand(0));
      return operation == nullptr || !is_contained(kQuietOperations, operation->getZExtValue());
    }
    return pointers_.callees_of(*site).has_others;
  }

  CallInst& get_;
  const JniCalls& calls_;
  const PointsTo& pointers_;
  std::map<const Function*, Summary> summaries_;
  std::set<Edge> visited_;
  SmallVector<Edge> pending_;
  bool is_ever_written_ = false;
};

// An address passes to and from Java in an array too: as a rule, in a long[].
PointsTo::KnownCalls describe_quiet_calls(const JniCalls& calls) {
  PointsTo::KnownCalls described;
  for (const auto& [site, call] : calls) {
    if (!call.is_quiet()) {
      continue;
    }
    PointsTo::KnownCall& known = described[site];
    known.gives_new_object = call.gets_elements();
    const Value* memory = call.gets_elements() ? site : site->getArgOperand(site->arg_size() - 1);
    if (call.is("Get", "ArrayRegion") || call.name() == "GetLongArrayElements") {
      known.filled = memory;
    }
    if (call.name() == "SetLongArrayRegion" || call.name() == "GetLongArrayElements") {
      known.published = memory;
    }
  }
  return described;
}

}  // namespace

ArrayUses find_array_uses(Function& function, JniCalls calls) {
  const auto gets_elements = [](const auto& entry) { return entry.second.gets_elements(); };
  ArrayUses uses;
  const auto* first = find_if(calls, gets_elements);
  if (first == calls.end()) {
    return uses;
  }
  // Other objects have tables of functions too.
  const Value* environment = first->first->getArgOperand(0);
  calls.remove_if([&](const auto& entry) { return entry.first->getArgOperand(0) != environment; });

  const PointsTo pointers(function, describe_quiet_calls(calls));
  for (CallInst* site : all_of_kind<CallInst>(function)) {
    if (calls.lookup(site).gets_elements()) {
      uses[site] = LoanAnalysis(*site, calls, pointers).run();
    }
  }
  return uses;
}

}  // namespace cheri_jni::compiler
