// The log lines for abi/process_notices.h.
#pragma once

#include <cstdint>
#include <string_view>

#include "libcheri-jni/untrusted.h"

namespace cheri_jni::binary {

// One bit for each notice. Each is logged once for a sandbox, however many instances give it. Thread-safe.
void log_notices(std::string_view sandbox, GuestInteger<std::uint64_t> bits);

}  // namespace cheri_jni::binary
