// Proves that a module stays inside its sandbox. It trusts none of the passes, and only the back end runs after it.
#pragma once

#include "compiler/ir/llvm.h"

namespace cheri_jni::compiler {

// Throws CompileError, naming the first instruction that it cannot prove safe.
void verify(Module& module);

}  // namespace cheri_jni::compiler
