#include "compiler/verifier/epochs.h"

#include <llvm/ADT/SetOperations.h>
#include <llvm/Analysis/IteratedDominanceFrontier.h>

#include "compiler/ir/primitives.h"
#include "libcheri-jni/abi/operations.h"

namespace cheri_jni::compiler {
namespace {

bool acquires(const Instruction& instruction) {
  if (const auto* load = dyn_cast<LoadInst>(&instruction)) {
    return isAcquireOrStronger(load->getOrdering());
  }
  if (const auto* update = dyn_cast<AtomicRMWInst>(&instruction)) {
    return isAcquireOrStronger(update->getOrdering());
  }
  if (const auto* exchange = dyn_cast<AtomicCmpXchgInst>(&instruction)) {
    return isAcquireOrStronger(exchange->getMergedOrdering());
  }
  return isa<FenceInst>(instruction);
}

bool manages_local(const Instruction& instruction) {
  const Primitive primitive = primitive_of(&instruction);
  return isa<AllocaInst>(instruction) ||
         is_contained({Primitive::kPublish, Primitive::kAllocate, Primitive::kRelease}, primitive);
}

// What happens on the way to a trap, such as reporting a failed assertion, is nothing to a function's callers.
DenseSet<const BasicBlock*> blocks_that_can_return(const Module& module) {
  SetVector<const BasicBlock*> blocks;
  for (const Function& function : module) {
    for (const BasicBlock& block : function) {
      if (isa<ReturnInst>(block.getTerminator())) {
        blocks.insert(&block);
      }
    }
  }
  for (std::size_t next = 0; next < blocks.size(); ++next) {
    blocks.insert(pred_begin(blocks[next]), pred_end(blocks[next]));
  }
  return {blocks.begin(), blocks.end()};
}

}  // namespace

bool narrows(const Module& module) {
  return any_of(module, [](const Function& function) {
    return primitive_of(&function) == Primitive::kHostCall && any_of(function.users(), [](const User* site) {
             const auto* operation = dyn_cast<ConstantInt>(site->getOperand(0));
             return operation != nullptr && operation->equalsInt(CHERI_JNI_NARROW);
           });
  });
}

SlotChanges::SlotChanges(const Module& module) {
  const bool reports_locals = narrows(module);
  const DenseSet<const BasicBlock*> returning = blocks_that_can_return(module);
  SetVector<const Value*> reached;
  for (const Function& function : module) {
    if (any_of(instructions(function), [&](const Instruction& instruction) {
          return (at(instruction) && returning.contains(instruction.getParent())) ||
                 (reports_locals && manages_local(instruction));
        })) {
      reached.insert(&function);
    }
  }
  // A function is used by its callers and by the contents of tables, and a table by the functions that call through it.
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (const User* user : reached[next]->users()) {
      const auto* instruction = dyn_cast<Instruction>(user);
      if (instruction == nullptr) {
        reached.insert(user);
      } else if (returning.contains(instruction->getParent())) {
        reached.insert(instruction->getFunction());
      }
    }
  }
  changers_.insert(reached.begin(), reached.end());
}

bool SlotChanges::at(const Instruction& instruction) const {
  const auto* site = dyn_cast<CallInst>(&instruction);
  if (site == nullptr) {
    return acquires(instruction);
  }
  const Value* callee = site->getCalledOperand();
  if (isa<CallInst>(callee) && primitive_of(callee) == Primitive::kFunctionAt) {
    return changers_.contains(cast<CallInst>(callee)->getArgOperand(0));
  }
  const Primitive primitive = primitive_of(site);
  return primitive == Primitive::kHostCall || primitive == Primitive::kRelease || changers_.contains(callee);
}

bool SlotChanges::includes(const SlotChanges& other) const { return set_is_subset(other.changers_, changers_); }

Epochs::Epochs(Function& function, DominatorTree& dominators, const SlotChanges& changes) {
  SmallPtrSet<BasicBlock*, 32> changing;
  for (Instruction& instruction : instructions(function)) {
    if (changes.at(instruction)) {
      changing.insert(instruction.getParent());
    }
  }
  ForwardIDFCalculator frontier(dominators);
  frontier.setDefiningBlocks(changing);
  SmallVector<BasicBlock*> list;
  frontier.calculate(list);
  const SmallPtrSet<BasicBlock*, 32> meetings(list.begin(), list.end());

  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function)) {
    const Value* epoch = block;
    if (!block->isEntryBlock() && !meetings.contains(block)) {
      epoch = at(dominators[block]->getIDom()->getBlock()->getTerminator());
    }
    for (const Instruction& instruction : *block) {
      epochs_[&instruction] = epoch;
      if (changing.contains(block) && changes.at(instruction)) {
        epoch = &instruction;
      }
    }
  }
}

}  // namespace cheri_jni::compiler
