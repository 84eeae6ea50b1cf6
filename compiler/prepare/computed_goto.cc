#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/prepare/prepare.h"

namespace cheri_jni::compiler {

void lower_computed_gotos(Function& function) {
  IntegerType* word = Type::getInt64Ty(function.getContext());
  DenseMap<BasicBlock*, ConstantInt*> numbers;
  for (BasicBlock& block : function) {
    if (BlockAddress* label = BlockAddress::lookup(&block)) {
      ConstantInt* number = ConstantInt::get(word, numbers.size() + 1);
      numbers[&block] = number;
      label->replaceAllUsesWith(ConstantExpr::getIntToPtr(number, label->getType()));
      label->destroyConstant();
    }
  }
  for (IndirectBrInst* jump : all_of_kind<IndirectBrInst>(function)) {
    IRBuilder<> builder(jump);
    // Clang funnels every computed goto through one jump, which has no line of its own.
    if (auto* phi = dyn_cast<PHINode>(jump->getAddress()); phi != nullptr && phi->getNumIncomingValues() > 0) {
      builder.SetCurrentDebugLocation(phi->getIncomingBlock(0)->getTerminator()->getDebugLoc());
    }
    BasicBlock* nowhere = BasicBlock::Create(function.getContext(), "", &function);
    SwitchInst* choice = builder.CreateSwitch(builder.CreatePtrToInt(jump->getAddress(), word), nowhere);
    SmallPtrSet<BasicBlock*, 16> seen;
    for (BasicBlock* target : jump->successors()) {
      if (numbers.contains(target) && seen.insert(target).second) {
        choice->addCase(numbers[target], target);
      } else {
        target->removePredecessor(jump->getParent(), /*KeepOneInputPHIs=*/true);
      }
    }
    jump->eraseFromParent();
    builder.SetInsertPoint(nowhere);
    trap(builder, abi::Trap::kBadJump);
    builder.CreateUnreachable();
  }
}

}  // namespace cheri_jni::compiler
