// Passes that run before the optimiser, in the order that it needs them. Each has a file of its own.
#pragma once

#include "compiler/ir/llvm.h"

namespace cheri_jni::compiler {

// refusals.cc: refuses what is wrong with an object file even if nothing uses it.
void refuse_unsupported_declarations(Module& module);

// faults.cc: keeps the optimiser from deleting a bug that the user expects to be caught. Containment does not depend
// on these.
void keep_faults(Module& module);
void conceal_evident_overruns(Function& function);

// variadics.cc: makes va_arg agree with lower_arguments about what could have gone in registers.
void drop_variadic_padding(Function& function);
inline constexpr StringLiteral kVariadicMark = "cheri.variadic";  // On functions and calls that were variadic.

// destructors.cc: registers each destructor with the C library, which runs them after the handlers of atexit.
void register_destructors(Module& module);

// library_calls.cc: turns what the back end would compute by calling the C library into calls that we can see.
void expose_library_calls(Function& function);

// builtins.cc: defines memcpy and the other routines that the C library leaves to the compiler.
bool is_builtin(StringRef name);
void define_builtins(Module& module);

// builtins.cc: __builtin_constant_p is false of a variable, even if the whole program never changes it.
void deny_that_variables_are_constant(Function& function);

// computed_goto.cc: turns labels' addresses into small numbers, and jumps to them into switches.
void lower_computed_gotos(Function& function);

// foreign.cc: lets the foreign-function API find these symbols, call any function whose address is taken, and be called
// through any function pointer.
void add_foreign_interface(Module& module, const std::vector<std::string>& symbols);

// long_jumps.cc: turns longjmp into returns, and setjmp into a branch target. Says whether the program can jump, in
// which case whatever the host calls must end with stop_long_jumps.
bool is_jump_routine(StringRef name);
bool lower_long_jumps(Module& module);
void stop_long_jumps(IRBuilder<>& builder);

}  // namespace cheri_jni::compiler
