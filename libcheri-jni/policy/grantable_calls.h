// The names that Policy::system_calls may hold.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace cheri_jni {

// None reaches a file, the network or another process's state. A kind of sandbox that has one by default, or cannot
// have it, ignores the grant: docs/system-calls.md has the table.
inline constexpr auto kGrantableSystemCalls = std::to_array<std::string_view>(
    {"getegid", "geteuid", "getgid", "getpgrp", "getpid", "getppid", "getrusage", "getuid", "memfd_create", "mlock",
     "mlock2", "mlockall", "sysinfo", "times", "uname"});

inline bool is_grantable_system_call(std::string_view name) {
  return std::find(kGrantableSystemCalls.begin(), kGrantableSystemCalls.end(), name) != kGrantableSystemCalls.end();
}

}  // namespace cheri_jni
