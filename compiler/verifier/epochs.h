// Where a slot that was read earlier may have changed: the rule in abi/thread_block.h.
#pragma once

#include "compiler/ir/llvm.h"

namespace cheri_jni::compiler {

// Which instructions can change a slot that is in use, directly or through calls.
//
// A callee's own locals do not count. Their slots are dead before the call and after it, and no other slot changes.
// But in a program that narrows, a function that has such slots calls the host whenever it returns.
class SlotChanges {
 public:
  explicit SlotChanges(const Module& module);

  [[nodiscard]] bool at(const Instruction& instruction) const;
  [[nodiscard]] bool includes(const SlotChanges& other) const;

 private:
  DenseSet<const Value*> changers_;  // Functions, and tables that hold one of them.
};

// A function's code is divided into epochs. Each starts at a change, or where paths from different epochs meet.
//
// If A dominates B and they are in one epoch, then nothing changed since A last ran: after a change, the way back into
// the epoch is through its start, which dominates A, and so the way on to B is through A.
class Epochs {
 public:
  Epochs(Function& function, DominatorTree& dominators, const SlotChanges& changes);

  // Identifies the epoch just before this instruction, which must have existed at construction.
  [[nodiscard]] const Value* at(const Instruction* instruction) const { return epochs_.lookup(instruction); }

 private:
  DenseMap<const Instruction*, const Value*> epochs_;
};

// Whether the program can derive one pointer from another with CHERI_JNI_NARROW. If so, the host has to hear when
// locals end.
bool narrows(const Module& module);

}  // namespace cheri_jni::compiler
