// The errors and log lines for the calls that no sandbox can make.
#pragma once

#include <string_view>

#include "libcheri-jni/untrusted.h"

namespace cheri_jni::system_calls {

// Throws CallError, with the error that makes callers fall back if they can.
[[noreturn]] void refuse_call(Word number, std::string_view name);

}  // namespace cheri_jni::system_calls
