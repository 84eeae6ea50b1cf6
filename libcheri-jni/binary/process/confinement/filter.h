// The system calls that a process sandbox may make without asking.
#pragma once

#include <linux/filter.h>

#include <cstdint>
#include <string>
#include <vector>

namespace cheri_jni::confinement {

// Every call that has no rule goes to the supervisor, which refuses all that it does not carry out itself. The program
// has CHERI_JNI_OWN_PROCESS where the process's ID belongs. Throws SetupError.
const std::vector<sock_filter>& filter_program();

// Its number, if libseccomp does not know it.
std::string system_call_name(int number);

}  // namespace cheri_jni::confinement
