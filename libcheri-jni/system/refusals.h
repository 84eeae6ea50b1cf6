// The errors and log lines for the calls that no sandbox can make.
#pragma once

#include <string>

#include "libcheri-jni/untrusted.h"

namespace cheri_jni::system_calls {

// The number itself, if it has no name.
std::string system_call_name(Word number);

// Throws CallError, with the error that makes callers fall back if they can.
[[noreturn]] void refuse_call(Word number);

// Comes before the host makes a call for a guest. Throws CallError.
void refuse_if_fatal(Word number);

}  // namespace cheri_jni::system_calls
