// Finds the calls of Get<Type>ArrayElements whose caller could not tell the array itself from a copy.
#pragma once

#include "compiler/arrays/jni_calls.h"
#include "compiler/ir/llvm.h"
#include "libcheri-jni/abi/array_use.h"

namespace cheri_jni::compiler {

using ArrayUses = DenseMap<const CallInst*, abi::ArrayUse>;

// `calls` are the function's. Runs on optimised code. Containment does not depend on it.
ArrayUses find_array_uses(Function& function, JniCalls calls);

}  // namespace cheri_jni::compiler
