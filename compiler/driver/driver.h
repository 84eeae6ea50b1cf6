// `cheri-jni cc`.
#pragma once

#include "compiler/driver/command_line.h"

namespace cheri_jni::compiler {

// Returns the exit status. Throws CompileError.
int run_driver(const CommandLine& line);

}  // namespace cheri_jni::compiler
