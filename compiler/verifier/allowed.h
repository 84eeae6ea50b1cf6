// The instructions and intrinsics that checked code may contain.
#pragma once

#include "compiler/ir/llvm.h"

namespace cheri_jni::compiler {

// Whether this intrinsic computes a defined result from its arguments alone, or copies or fills memory.
bool is_allowed_intrinsic(const Function& intrinsic);

// Why this instruction is forbidden wherever it stands, or null. What is allowed has no undefined result, and shows
// no real address to the program.
const char* objection_to(const Instruction& instruction);

}  // namespace cheri_jni::compiler
