// The JVM's standard input, output and error. A sandbox never holds their descriptors, which may be a terminal or a log
// file that it could reconfigure or truncate.
#pragma once

#include <string_view>

#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/system/core/open_file.h"

namespace cheri_jni::system_calls {

inline constexpr const char* kSeekingInStream = "read or write a standard stream at a position";
inline constexpr const char* kResizingStream = "change the size of a standard stream";

// The host's descriptor for a call that reads or writes `file` at its present position. These throw CallError. Reading
// standard input needs read=/dev/stdin, unless it is /dev/null.
int descriptor_to_read(Authority& authority, const OpenFile& file);
int descriptor_to_write(const OpenFile& file);

// On plain JNI, closing or replacing descriptor 0, 1 or 2 would also affect Java. Logs once that it does not.
void log_stream_change(std::string_view sandbox, int number);

}  // namespace cheri_jni::system_calls
