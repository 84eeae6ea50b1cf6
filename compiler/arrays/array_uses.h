// Finds the calls of Get<Type>ArrayElements whose caller could not tell the array itself from a copy.
#pragma once

#include "compiler/ir/llvm.h"

namespace cheri_jni::compiler {

// Makes each of them pass an abi::ArrayUse to the host. Runs on optimised code. Containment does not depend on it.
void declare_array_uses(Module& module);

}  // namespace cheri_jni::compiler
