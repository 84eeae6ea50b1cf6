// If a loop's accesses advance by a fixed step and its count is known, probing the first and last covers them all. A
// copy of the loop, with every check, runs instead when a probe fails, so faults still happen at the right iteration.
//
// The unchecked loop gets a counter of its own, which alone decides when it repeats and where it accesses. The verifier
// can therefore prove it safe without trusting the analysis used here.
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

#include "compiler/checks/checks.h"
#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/verifier/accesses.h"

namespace cheri_jni::compiler {
namespace {

constexpr std::size_t kLargestLoop = 400;  // Instructions.
constexpr std::uint64_t kShortestLoop = 4;
constexpr std::uint64_t kCountLimit = std::uint64_t{1} << 31;  // Also of the step. The verifier needs it.
constexpr unsigned kDistanceBits = 20;

// Accesses that keep fixed distances from one advancing pointer.
struct Stream {
  const SCEV* origin;
  const SCEV* stride;
  abi::Permission permission;
  std::int64_t start = 0;
  std::int64_t end = 0;
  SmallVector<std::pair<Use*, std::int64_t>> members = {};
  Value* first = nullptr;  // `origin` and `stride`, computed before the loop.
  Value* step = nullptr;
};

struct Plan {
  Loop* loop;
  Value* last;  // The counter's value in the last iteration.
  std::vector<Stream> streams;
};

void add_to_streams(std::vector<Stream>& streams, const Access& access, const SCEVAddRecExpr& pointer,
                    ScalarEvolution& evolution) {
  const SCEV* stride = pointer.getStepRecurrence(evolution);
  const auto size = static_cast<std::int64_t>(cast<ConstantInt>(access.size)->getZExtValue());
  for (Stream& stream : streams) {
    const auto* distance = dyn_cast<SCEVConstant>(evolution.getMinusSCEV(pointer.getStart(), stream.origin));
    if (stream.stride != stride || distance == nullptr || !distance->getAPInt().isSignedIntN(kDistanceBits) ||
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
  streams.push_back({pointer.getStart(), stride, access.permission, 0, size, {{access.operand, 0}}});
}

std::optional<Plan> plan_for(Loop& loop, ScalarEvolution& evolution, SCEVExpander& expander,
                             const SlotChanges& changes) {
  const auto* latch = loop.isLoopSimplifyForm() ? dyn_cast<BranchInst>(loop.getLoopLatch()->getTerminator()) : nullptr;
  if (!loop.isInnermost() || latch == nullptr || !loop.isLoopExiting(latch->getParent())) {
    return std::nullopt;
  }
  Instruction* before = loop.getLoopPreheader()->getTerminator();
  const SCEV* last = evolution.getExitCount(&loop, latch->getParent());
  if (isa<SCEVCouldNotCompute>(last) || last->getType()->getScalarSizeInBits() > 64 ||
      evolution.getUnsignedRangeMax(last).ult(kShortestLoop - 1) || !expander.isSafeToExpandAt(last, before)) {
    return std::nullopt;
  }
  std::vector<Stream> streams;
  std::size_t size = 0;
  for (BasicBlock* block : loop.blocks()) {
    for (Instruction& instruction : *block) {
      if (++size > kLargestLoop || changes.at(instruction) || isa<AllocaInst>(instruction)) {
        return std::nullopt;
      }
      if (!isa<LoadInst, StoreInst>(instruction)) {
        continue;
      }
      const Access access = accesses_of(instruction).front();
      const auto* pointer = dyn_cast<SCEVAddRecExpr>(evolution.getSCEV(access.operand->get()));
      if (pointer != nullptr && pointer->getLoop() == &loop && pointer->isAffine() && !match(access.size, m_Zero()) &&
          all_of(pointer->operands(), [&](const SCEV* part) { return expander.isSafeToExpandAt(part, before); })) {
        add_to_streams(streams, access, *pointer, evolution);
      }
    }
  }
  if (streams.empty()) {
    return std::nullopt;
  }
  Type* word = Type::getInt64Ty(before->getContext());
  for (Stream& stream : streams) {
    stream.first = expander.expandCodeFor(stream.origin, stream.origin->getType(), before);
    stream.step = expander.expandCodeFor(stream.stride, word, before);
  }
  return Plan{&loop, expander.expandCodeFor(evolution.getNoopOrZeroExtend(last, word), word, before),
              std::move(streams)};
}

// Returns the copy's preheader, which nothing reaches yet.
BasicBlock* copy_loop(const Loop& loop, BasicBlock* preheader) {
  ValueToValueMapTy copies;
  SmallVector<BasicBlock*> blocks = {preheader};
  append_range(blocks, loop.blocks());
  for (BasicBlock*& block : blocks) {
    BasicBlock* copy = CloneBasicBlock(block, copies, "", block->getParent());
    copies[std::exchange(block, copy)] = copy;
  }
  remapInstructionsInBlocks(blocks, copies);
  SmallVector<Loop::Edge> exits;
  loop.getExitEdges(exits);
  for (const auto& [inside, outside] : exits) {
    for (PHINode& phi : outside->phis()) {
      Value* value = phi.getIncomingValueForBlock(inside);
      Value* copy = copies.lookup(value);
      phi.addIncoming(copy != nullptr ? copy : value, cast<BasicBlock>(copies[inside]));
    }
  }
  return blocks.front();
}

void probe_ends(const Plan& plan, BasicBlock* fast, BasicBlock* slow) {
  BasicBlock* block = fast->getSinglePredecessor();
  IRBuilder<> builder(block->getTerminator());
  const auto require = [&](Value* condition) {
    Instruction* jump = block->getTerminator();
    BasicBlock* next = block->splitBasicBlock(jump);
    ReplaceInstWithInst(block->getTerminator(), BranchInst::Create(next, slow, condition));
    block->getTerminator()->setMetadata(LLVMContext::MD_prof,
                                        MDBuilder(block->getContext()).createLikelyBranchWeights());
    block = next;
    builder.SetInsertPoint(jump);
  };
  require(builder.CreateICmpULT(plan.last, builder.getInt64(kCountLimit)));
  SmallPtrSet<Value*, 4> bounded_steps;
  for (const Stream& stream : plan.streams) {
    if (bounded_steps.insert(stream.step).second) {
      require(builder.CreateICmpULT(builder.CreateAdd(stream.step, builder.getInt64(kCountLimit)),
                                    builder.getInt64(2 * kCountLimit)));
    }
    for (Value* pointer :
         {stream.first, builder.CreatePtrAdd(stream.first, builder.CreateMul(plan.last, stream.step))}) {
      require(call(
          builder, Primitive::kProbe,
          {builder.CreatePtrAdd(pointer, builder.getInt64(stream.start)), builder.getInt64(stream.end - stream.start),
           builder.getInt64(static_cast<std::uint64_t>(stream.permission))}));
    }
  }
}

void drive_by_counter(const Plan& plan, BasicBlock* preheader) {
  BasicBlock* header = plan.loop->getHeader();
  auto* latch = cast<BranchInst>(plan.loop->getLoopLatch()->getTerminator());
  IRBuilder<> builder(header, header->begin());
  PHINode* counter = builder.CreatePHI(builder.getInt64Ty(), 2);
  builder.SetInsertPoint(latch);
  counter->addIncoming(builder.getInt64(0), preheader);
  counter->addIncoming(builder.CreateAdd(counter, builder.getInt64(1)), latch->getParent());
  if (latch->getSuccessor(0) != header) {
    latch->swapSuccessors();
  }
  latch->setCondition(builder.CreateICmpNE(counter, plan.last));

  for (const Stream& stream : plan.streams) {
    builder.SetInsertPoint(header, header->getFirstInsertionPt());
    Value* current = builder.CreatePtrAdd(stream.first, builder.CreateMul(counter, stream.step));
    for (const auto& [operand, distance] : stream.members) {
      builder.SetInsertPoint(cast<Instruction>(operand->getUser()));
      operand->set(call(builder, Primitive::kProbed, {builder.CreatePtrAdd(current, builder.getInt64(distance))}));
    }
  }
}

}  // namespace

void version_loops(Function& function, const SlotChanges& changes) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  if (loops.empty() || function.hasOptNone() || function.hasOptSize()) {
    return;
  }
  for (Loop* loop : SmallVector<Loop*>(loops.begin(), loops.end())) {
    simplifyLoop(loop, &dominators, &loops, nullptr, nullptr, nullptr, false);
  }
  for (Loop* loop : loops) {
    formLCSSARecursively(*loop, dominators, &loops, nullptr);
  }
  std::vector<Plan> plans;
  {
    const TargetLibraryInfoImpl no_library;
    TargetLibraryInfo library(no_library);
    AssumptionCache assumptions(function);
    ScalarEvolution evolution(function, library, assumptions, dominators, loops);
    SCEVExpander expander(evolution, function.getDataLayout(), "");
    expander.disableCanonicalMode();
    for (Loop* loop : loops.getLoopsInPreorder()) {
      if (std::optional<Plan> plan = plan_for(*loop, evolution, expander, changes)) {
        plans.push_back(std::move(*plan));
      }
    }
  }
  for (const Plan& plan : plans) {
    BasicBlock* entry = plan.loop->getLoopPreheader();
    BasicBlock* fast = entry->splitBasicBlock(entry->getTerminator());
    probe_ends(plan, fast, copy_loop(*plan.loop, fast));
    drive_by_counter(plan, fast);
  }
  // Closing the loops gave values second names, which could not share checks with the first.
  for (PHINode* phi : all_of_kind<PHINode>(function)) {
    if (phi->getParent()->getUniquePredecessor() != nullptr) {
      replace(phi, phi->getIncomingValue(0));
    }
  }
}

}  // namespace cheri_jni::compiler
