// Passes that reduce optimised code to the small language that the verifier knows. Each has a file of its own.
#pragma once

#include "compiler/ir/llvm.h"
#include "compiler/ir/program.h"

namespace cheri_jni::compiler {

// symbols.cc: resolves aliases and weak references, and reports what is undefined.
void resolve_aliases(Module& module);
void resolve_declarations(Module& module);

// processor_level.cc: the psABI level that covers every function's instruction sets.
unsigned processor_level(Module& module);

// intrinsics.cc: removes or refuses assembly and every intrinsic that the verifier does not allow.
void lower_intrinsics(Function& function);

// thread_locals.cc: asks the host for this thread's copy.
void lower_thread_locals(Module& module);

// arguments.cc: passes structures and variadic arguments in the caller's locals, and results in at least 32 bits.
void lower_arguments(Module& module);
void widen_results(Module& module);

// calls.cc: makes every call match its callee's type, turns functions' addresses into numbers, and fills in the
// program's entries.
void lower_calls(Program& program);

// divisions.cc: checks for what would raise SIGFPE, and turns what is too wide for the processor into loops.
void guard_divisions(Function& function);
void expand_wide_divisions(Function& function);

// undefined_behavior.cc: gives every instruction a defined result, and removes every promise to the back end.
void trap_on_unreachable(Function& function);
void define_behavior(Function& function);

}  // namespace cheri_jni::compiler
