// If the accesses in a loop, or in a nest of loops, advance by fixed steps and the counts are known, probing the lowest
// and the highest covers them all. A copy with every check runs instead when a probe fails, so faults still happen at
// the right iteration.
//
// Each unchecked loop gets a counter of its own, which alone decides when it repeats and where it accesses. The
// verifier can therefore prove it safe without trusting the analysis used here.
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "compiler/checks/checks.h"
#include "compiler/checks/streams.h"
#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/verifier/allowed.h"
#include "compiler/verifier/facts.h"

namespace cheri_jni::compiler {
namespace {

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
  const auto branch = [&](Value* condition) {
    Instruction* jump = block->getTerminator();
    BasicBlock* next = block->splitBasicBlock(jump);
    BranchInst* choice = BranchInst::Create(next, slow, condition);
    ReplaceInstWithInst(std::exchange(block, next)->getTerminator(), choice);
    builder.SetInsertPoint(jump);
    return choice;
  };
  const auto require = [&](Value* condition) {
    branch(condition)->setMetadata(LLVMContext::MD_prof, MDBuilder(block->getContext()).createLikelyBranchWeights());
  };
  if (Value* last = plan.last_counts.lookup(plan.loop); plan.loop->isInnermost() && !isa<ConstantInt>(last)) {
    branch(builder.CreateICmpUGE(last, builder.getInt64(kShortestLoop - 1)));
  }
  SmallPtrSet<Value*, 4> limited;
  const auto require_limited = [&](Value* word) {
    if (!isa<ConstantInt>(word) && limited.insert(word).second) {
      require(builder.CreateICmpULT(word, builder.getInt64(kLoopLimit)));
    }
  };
  for (const Stream& stream : plan.streams) {
    Value* lowest = builder.CreatePtrAdd(stream.first, builder.getInt64(stream.start));
    Value* highest = lowest;
    for (const auto& [loop, step] : stream.steps) {
      Value* last = plan.last_counts.lookup(loop);
      require_limited(last);
      require_limited(step);
      Value*& end = match(step, m_Negative()) ? lowest : highest;
      end = builder.CreatePtrAdd(end, builder.CreateMul(last, step));
    }
    Value* const ends[] = {lowest, highest};
    for (Value* pointer : ArrayRef(ends).take_front(stream.steps.empty() ? 1 : 2)) {
      require(call(builder, Primitive::kProbe,
                   {pointer, builder.getInt64(stream.end - stream.start),
                    builder.getInt64(static_cast<std::uint64_t>(stream.permission))}));
    }
  }
}

PHINode* drive_by_counter(const Loop& loop, Value* last) {
  BasicBlock* header = loop.getHeader();
  auto* latch = cast<BranchInst>(loop.getLoopLatch()->getTerminator());
  IRBuilder<> builder(header, header->begin());
  PHINode* counter = builder.CreatePHI(builder.getInt64Ty(), 2);
  builder.SetInsertPoint(latch);
  counter->addIncoming(builder.getInt64(0), loop.getLoopPredecessor());
  counter->addIncoming(builder.CreateAdd(counter, builder.getInt64(1)), latch->getParent());
  if (latch->getSuccessor(0) != header) {
    latch->swapSuccessors();
  }
  latch->setCondition(builder.CreateICmpNE(counter, last));
  return counter;
}

// The optimiser would have unrolled a small loop. It is left to the back end, as the verifier needs the one counter.
void request_unrolling(const Loop& loop) {
  constexpr std::size_t kLargestUnrolled = 48;  // Operations.
  if (loop.getNumBlocks() != 1 || (hasUnrollTransformation(&loop) & TM_Disable) != 0 ||
      getBooleanLoopAttribute(&loop, "llvm.loop.unroll.runtime.disable")) {
    return;
  }
  std::size_t size = 0;
  for (const Instruction& instruction : *loop.getHeader()) {
    const bool needs_check = isa<LoadInst, StoreInst>(instruction) &&
                             primitive_of(getLoadStorePointerOperand(&instruction)) != Primitive::kProbed;
    if (needs_check || (isa<CallInst>(instruction) && !isa<IntrinsicInst>(instruction) &&
                        primitive_of(&instruction) != Primitive::kProbed)) {
      return;
    }
    size += isa<LoadInst, StoreInst, BinaryOperator, SelectInst, IntrinsicInst>(instruction) ? 1 : 0;
  }
  if (const std::size_t count = std::min<std::size_t>(llvm::bit_floor(kLargestUnrolled / size), 4); count > 1) {
    IRBuilder<> builder(loop.getHeader());
    LLVMContext& context = builder.getContext();
    MDNode* request =
        MDNode::get(context, {MDString::get(context, kUnrollCount), ConstantAsMetadata::get(builder.getInt32(count))});
    MDNode* identity = MDNode::getDistinct(context, {nullptr, request});
    identity->replaceOperandWith(0, identity);
    loop.setLoopID(identity);
  }
}

void access_by_counters(const Plan& plan) {
  DenseMap<const Loop*, PHINode*> counters;
  for (const auto& [loop, last] : plan.last_counts) {
    counters[loop] = drive_by_counter(*loop, last);
  }
  IRBuilder<> builder(plan.loop->getHeader()->getContext());
  for (const Stream& stream : plan.streams) {
    Value* current = stream.first;
    for (const auto& [loop, step] : stream.steps) {
      builder.SetInsertPoint(loop->getHeader(), loop->getHeader()->getFirstInsertionPt());
      current = builder.CreatePtrAdd(current, builder.CreateMul(counters[loop], step));
    }
    for (const auto& [operand, distance] : stream.members) {
      builder.SetInsertPoint(cast<Instruction>(operand->getUser()));
      operand->set(call(builder, Primitive::kProbed, {builder.CreatePtrAdd(current, builder.getInt64(distance))}));
    }
  }
}

void version(Function& function, const SlotChanges& changes, Extent extent) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  if (none_of(loops, [&](const Loop* loop) { return extent == Extent::kInnermostLoop || !loop->isInnermost(); })) {
    return;
  }
  for (Loop* loop : SmallVector<Loop*>(loops.begin(), loops.end())) {
    simplifyLoop(loop, &dominators, &loops, nullptr, nullptr, nullptr, false);
  }
  for (Loop* loop : loops) {
    formLCSSARecursively(*loop, dominators, &loops, nullptr);
  }
  for (const Plan& plan : plan_loops(function, dominators, loops, changes, extent)) {
    BasicBlock* entry = plan.loop->getLoopPreheader();
    BasicBlock* fast = entry->splitBasicBlock(entry->getTerminator());
    probe_ends(plan, fast, copy_loop(*plan.loop, fast));
    access_by_counters(plan);
    for (const Loop* loop : make_first_range(plan.last_counts)) {
      request_unrolling(*loop);
    }
  }
  // Closing the loops gave values second names, which could not share checks with the first.
  for (PHINode* phi : all_of_kind<PHINode>(function)) {
    if (phi->getParent()->getUniquePredecessor() != nullptr) {
      replace(phi, phi->getIncomingValue(0));
    }
  }
}

}  // namespace

void version_loops(Function& function, const SlotChanges& changes) {
  if (!function.hasOptNone() && !function.hasOptSize()) {
    version(function, changes, Extent::kNest);
    version(function, changes, Extent::kInnermostLoop);  // Those in the nests' checked copies too.
  }
}

}  // namespace cheri_jni::compiler
