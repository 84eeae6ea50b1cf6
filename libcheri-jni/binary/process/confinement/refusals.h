// The errors and log lines for the calls that a process sandbox can never make.
#pragma once

#include "libcheri-jni/system/core/caller.h"

namespace cheri_jni::confinement {

// Throws CallError, with the error that makes callers fall back if they can.
[[noreturn]] void refuse_call(int number, const system_calls::CallArguments& arguments);

}  // namespace cheri_jni::confinement
