// Lets calls of JNI's functions go straight to them.
#pragma once

#include "compiler/ir/llvm.h"

namespace cheri_jni::compiler {

// Each call of Get<Type>ArrayElements also gives the host its abi::ArrayUse. Runs on optimised code.
void call_jni_directly(Module& module);

}  // namespace cheri_jni::compiler
