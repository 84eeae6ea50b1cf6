// The system calls that name a path or change a file's metadata, for both kinds of sandbox.
#pragma once

#include <optional>

#include "libcheri-jni/system/files/file_system.h"

namespace cheri_jni::system_calls {

// Carries out the call, or gives nothing if it is not one of these.
std::optional<std::int64_t> serve_path_call(FileSystem& files, Caller& caller, Word number,
                                            const CallArguments& arguments);

}  // namespace cheri_jni::system_calls
