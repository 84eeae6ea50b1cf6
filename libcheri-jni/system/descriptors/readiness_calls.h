// A capability sandbox's poll and select.
#pragma once

#include <optional>

#include "libcheri-jni/system/core/caller.h"
#include "libcheri-jni/system/core/cancellation.h"
#include "libcheri-jni/system/descriptors/descriptor_table.h"

namespace cheri_jni::system_calls {

// Carries out the call, or gives nothing if it is not one of these.
std::optional<std::int64_t> serve_readiness_call(DescriptorTable& table, Cancellation& cancellation, Caller& caller,
                                                 Word number, const CallArguments& arguments);

}  // namespace cheri_jni::system_calls
