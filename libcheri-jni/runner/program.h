// A C program in a capability sandbox, with no JVM.
#pragma once

#include <string>
#include <vector>

#include "libcheri-jni/policy/authority.h"

namespace cheri_jni::runner {

// Runs the program whose file is `arguments[0]`, and gives the status from `main` or `exit`. Throws SetupError or
// Fault.
int run_program(const std::vector<std::string>& arguments, Authority& authority);

}  // namespace cheri_jni::runner
