// Reading and writing a sandbox's descriptors.
#pragma once

#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/system/core/caller.h"
#include "libcheri-jni/system/core/cancellation.h"

namespace cheri_jni::system_calls {

// Carries out one of the read, write, send and receive calls on `file`, which the first argument names.
std::int64_t serve_transfer_call(Authority& authority, Cancellation& cancellation, Caller& caller, const OpenFile& file,
                                 Word number, const CallArguments& arguments);

bool is_transfer_call(Word number);

}  // namespace cheri_jni::system_calls
