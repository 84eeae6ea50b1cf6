// The JVM's standard input, output and error. A sandbox never holds their descriptors, which may be a terminal or a log
// file that it could reconfigure or truncate.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/system/core/cancellation.h"

namespace cheri_jni::system_calls {

inline constexpr const char* kSeekingInStream = "read or write a standard stream at a position";
inline constexpr const char* kResizingStream = "change the size of a standard stream";

bool is_input_granted(const Authority& authority);

// These give how many bytes they moved, and throw CallError. Within a wait.

// Needs read=/dev/stdin, unless standard input is /dev/null.
std::size_t read_standard_input(Authority& authority, Cancellation& cancellation, std::span<std::byte> to, bool blocks);
std::size_t write_standard_stream(int stream, Cancellation& cancellation, std::span<const std::byte> from);

// As fsync. Throws CallError. Within a wait.
int sync_standard_stream(int stream);

// On plain JNI, closing or replacing descriptor 0, 1 or 2 would also affect Java. Logs once that it does not.
void log_stream_change(std::string_view sandbox, int number);

}  // namespace cheri_jni::system_calls
