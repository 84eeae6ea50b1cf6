// Which memory an instruction touches.
#pragma once

#include "compiler/ir/llvm.h"
#include "libcheri-jni/abi/pointer.h"

namespace cheri_jni::compiler {

struct Access {
  Use* operand;  // The pointer or the address.
  Value* size;   // A word.
  abi::Permission permission;

  [[nodiscard]] Instruction* instruction() const { return cast<Instruction>(operand->getUser()); }
};

// Covers every instruction, intrinsic and primitive that touches memory and that the verifier allows.
SmallVector<Access, 2> accesses_of(Instruction& instruction);

}  // namespace cheri_jni::compiler
