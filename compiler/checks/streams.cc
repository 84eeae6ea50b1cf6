#include "compiler/checks/streams.h"

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

#include "compiler/ir/primitives.h"
#include "compiler/verifier/accesses.h"
#include "compiler/verifier/facts.h"

namespace cheri_jni::compiler {
namespace {

constexpr std::size_t kLargestLoop = 400;  // Instructions.

constexpr unsigned kDistanceBits = 20;

// A pointer, as where it starts and how it moves.
struct Course {
  const SCEV* origin;
  SmallVector<std::pair<const Loop*, const SCEV*>, 2> strides;  // Outermost first.
};

class Planner {
 public:
  Planner(Loop& loop, const DominatorTree& dominators, const LoopInfo& loops, ScalarEvolution& evolution,
          SCEVExpander& expander)
      : loop_(loop), dominators_(dominators), loops_(loops), evolution_(evolution), expander_(expander) {}

  std::optional<Plan> plan() {
    for (BasicBlock* block : loop_.blocks()) {
      for (Instruction& instruction : *block) {
        if (isa<LoadInst, StoreInst>(instruction) && !consider(accesses_of(instruction).front())) {
          return std::nullopt;
        }
      }
    }
    if (!is_worthwhile_) {
      return std::nullopt;
    }
    Plan plan{.loop = &loop_, .last_counts = {}, .streams = {}};
    for (auto& [course, stream] : streams_) {
      stream.first = compute(course.origin);
      for (const auto& [loop, stride] : course.strides) {
        stream.steps.emplace_back(loop, compute(stride));
        plan.last_counts[loop] = compute(last_count(*loop));
      }
      plan.streams.push_back(std::move(stream));
    }
    return plan;
  }

 private:
  [[nodiscard]] Instruction* before() const { return loop_.getLoopPreheader()->getTerminator(); }
  Value* compute(const SCEV* value) { return expander_.expandCodeFor(value, value->getType(), before()); }

  bool is_known_before(const SCEV* value) {
    return evolution_.isLoopInvariant(value, &loop_) && expander_.isSafeToExpandAt(value, before());
  }

  // A step that is not a constant is tested when the code runs.
  static bool is_too_large(const SCEV* word) {
    return isa<SCEVConstant>(word) && cast<SCEVConstant>(word)->getAPInt().abs().uge(kLoopLimit);
  }

  // Null unless the loop's latch counts, in a way that may be worth the probes.
  const SCEV* last_count(const Loop& loop) {
    BasicBlock* latch = loop.isLoopSimplifyForm() ? loop.getLoopLatch() : nullptr;
    if (latch == nullptr || !isa<BranchInst>(latch->getTerminator()) || !loop.isLoopExiting(latch)) {
      return nullptr;
    }
    const SCEV* last = evolution_.getExitCount(&loop, latch);
    if (isa<SCEVCouldNotCompute>(last) || last->getType()->getScalarSizeInBits() > 64 ||
        evolution_.getUnsignedRangeMax(last).ult(loop_.isInnermost() ? kShortestLoop - 1 : 0) ||
        evolution_.getUnsignedRangeMin(last).uge(kLoopLimit)) {
      return nullptr;
    }
    return evolution_.getNoopOrZeroExtend(last, Type::getInt64Ty(latch->getContext()));
  }

  std::optional<Course> course_of(const Access& access) {
    Course course{.origin = evolution_.getSCEV(access.operand->get()), .strides = {}};
    while (!is_known_before(course.origin)) {
      const auto* moving = dyn_cast<SCEVAddRecExpr>(course.origin);
      if (moving == nullptr || !moving->isAffine() || !loop_.contains(moving->getLoop()) ||
          !moving->getLoop()->contains(access.instruction()) || course.strides.size() == kMostCounters) {
        return std::nullopt;
      }
      const SCEV* last = last_count(*moving->getLoop());
      const SCEV* stride = moving->getStepRecurrence(evolution_);
      if (last == nullptr || !is_known_before(last) || !is_known_before(stride) || is_too_large(stride)) {
        return std::nullopt;
      }
      course.strides.insert(course.strides.begin(), {moving->getLoop(), stride});
      course.origin = moving->getStart();
    }
    return course;
  }

  // Says whether the plan can go on. A nest gives way to its inner loop if only that could probe this access.
  bool consider(const Access& access) {
    if (primitive_of(access.operand->get()) == Primitive::kProbed) {
      return true;
    }
    const Loop& own = *loops_.getLoopFor(access.instruction()->getParent());
    const std::optional<Course> course = match(access.size, m_Zero()) ? std::nullopt : course_of(access);
    if (!course) {
      const auto* moving = dyn_cast<SCEVAddRecExpr>(evolution_.getSCEV(access.operand->get()));
      return &own == &loop_ || moving == nullptr || moving->getLoop() != &own || last_count(own) == nullptr;
    }
    // What stays put and is seldom accessed may well be null.
    if (!course->strides.empty() || (own.getLoopLatch() != nullptr &&
                                     dominators_.dominates(access.instruction()->getParent(), own.getLoopLatch()))) {
      add(access, *course);
    }
    is_worthwhile_ |= own.isInnermost() && !course->strides.empty();
    return true;
  }

  void add(const Access& access, const Course& course) {
    const auto size = static_cast<std::int64_t>(cast<ConstantInt>(access.size)->getZExtValue());
    for (auto& [other, stream] : streams_) {
      const auto* distance = dyn_cast<SCEVConstant>(evolution_.getMinusSCEV(course.origin, other.origin));
      if (other.strides != course.strides || distance == nullptr || !distance->getAPInt().isSignedIntN(kDistanceBits) ||
          (!implies(stream.permission, access.permission) && !implies(access.permission, stream.permission))) {
        continue;
      }
      const std::int64_t start = distance->getAPInt().getSExtValue();
      stream.permission = implies(stream.permission, access.permission) ? stream.permission : access.permission;
      stream.start = std::min(stream.start, start);
      stream.end = std::max(stream.end, start + size);
      stream.members.emplace_back(access.operand, start);
      return;
    }
    streams_.emplace_back(course, Stream{nullptr, {}, access.permission, 0, size, {{access.operand, 0}}});
  }

  Loop& loop_;
  const DominatorTree& dominators_;
  const LoopInfo& loops_;
  ScalarEvolution& evolution_;
  SCEVExpander& expander_;
  std::vector<std::pair<Course, Stream>> streams_;
  bool is_worthwhile_ = false;
};

bool can_be_copied(const Loop& loop, const SlotChanges& changes) {
  std::size_t size = 0;
  return loop.isLoopSimplifyForm() && all_of(loop.blocks(), [&](const BasicBlock* block) {
           return all_of(*block, [&](const Instruction& instruction) {
             return ++size <= kLargestLoop && !changes.at(instruction) && !isa<AllocaInst>(instruction);
           });
         });
}

}  // namespace

std::vector<Plan> plan_loops(Function& function, DominatorTree& dominators, LoopInfo& loops, const SlotChanges& changes,
                             Extent extent) {
  const TargetLibraryInfoImpl no_library;
  TargetLibraryInfo library(no_library);
  AssumptionCache assumptions(function);
  ScalarEvolution evolution(function, library, assumptions, dominators, loops);
  SCEVExpander expander(evolution, function.getDataLayout(), "");
  expander.disableCanonicalMode();
  std::vector<Plan> plans;
  for (Loop* loop : loops.getLoopsInPreorder()) {
    if (loop->isInnermost() != (extent == Extent::kInnermostLoop) ||
        (!plans.empty() && plans.back().loop->contains(loop)) || !can_be_copied(*loop, changes)) {
      continue;
    }
    if (std::optional<Plan> plan = Planner(*loop, dominators, loops, evolution, expander).plan()) {
      plans.push_back(std::move(*plan));
    }
  }
  return plans;
}

}  // namespace cheri_jni::compiler
