// The order of the passes. All optimisation comes before the checks, so none can remove one.
#pragma once

#include "compiler/ir/program.h"

namespace cheri_jni::compiler {

// On each object, as it is linked.
void prepare_object(Module& module);

// Before the C library is linked: the one stage at which LLVM may reason about its functions, or call more of them.
void simplify_own_code(Module& module, function_ref<bool(StringRef)> is_in_library);

// On the whole program.
void optimize(Program& program);
void add_checks(Program& program);

}  // namespace cheri_jni::compiler
