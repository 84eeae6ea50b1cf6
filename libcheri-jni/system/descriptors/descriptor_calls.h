// A capability sandbox's calls on its descriptors, other than reading and writing. A process sandbox makes them itself.
#pragma once

#include <functional>
#include <optional>

#include "libcheri-jni/system/core/caller.h"
#include "libcheri-jni/system/core/cancellation.h"
#include "libcheri-jni/system/descriptors/descriptor_table.h"

namespace cheri_jni::system_calls {

// Whether the policy would let the sandbox open this file of the host's for writing.
using MayWrite = std::function<bool(int descriptor)>;

// Carries out the call, or gives nothing if it is not one of these.
std::optional<std::int64_t> serve_descriptor_call(DescriptorTable& table, Cancellation& cancellation, Caller& caller,
                                                  const MayWrite& may_write, Word number,
                                                  const CallArguments& arguments);

// Gives the sandbox both ends of a pipe or a socket pair, or neither.
int install_pair(DescriptorTable& table, Caller& caller, std::array<int, 2> ends, int flags, GuestPointer result);

}  // namespace cheri_jni::system_calls
