// The calls that involve no file: clocks, random bytes, and facts about the process.
#pragma once

#include <optional>

#include "libcheri-jni/system/descriptors/table_caller.h"

namespace cheri_jni::system_calls {

// Carries out the call, or gives nothing if it is not one of these.
std::optional<std::int64_t> serve_simple_call(TableCaller& caller, Word number, const CallArguments& arguments);

}  // namespace cheri_jni::system_calls
