// The instructions and intrinsics that checked code may contain.
#pragma once

#include "compiler/ir/llvm.h"

namespace cheri_jni::compiler {

// Whether it is made of numbers and pointers alone. MMX, for one, would leave the x87 registers unusable by the host.
bool is_allowed_type(const Type* type);

// Whether one instruction can do this access, at any alignment.
bool is_allowed_atomic(Instruction& instruction);

// Whether this is a loop's metadata that asks the back end to unroll it two or four times, and says nothing else.
bool is_request_to_unroll(const MDNode* node);
inline constexpr StringLiteral kUnrollCount = "llvm.loop.unroll.count";

// Whether this intrinsic computes a defined result from its arguments alone, or copies or fills memory.
bool is_allowed_intrinsic(const Function& intrinsic);

// Why this instruction is forbidden wherever it stands, or null. What is allowed has no undefined result, and shows
// no real address to the program.
const char* objection_to(Instruction& instruction);

}  // namespace cheri_jni::compiler
