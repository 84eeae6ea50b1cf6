// Reading and writing a sandbox's descriptors, and copying between them.
#pragma once

#include <optional>

#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/system/core/caller.h"
#include "libcheri-jni/system/core/cancellation.h"

namespace cheri_jni::system_calls {

// Carries out the call, or gives nothing if it is not one of these.
std::optional<std::int64_t> serve_transfer_call(Authority& authority, Cancellation& cancellation, Caller& caller,
                                                Word number, const CallArguments& arguments);

}  // namespace cheri_jni::system_calls
