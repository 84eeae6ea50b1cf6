// Which system calls the JVM can make. An old kernel lacks some, a container's filter refuses some, and systemd's
// filter kills the process that tries one.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace cheri_jni {

// These know the calls that kernel_calls.cc lists, and take any other to be there. Under a filter, the first use forks,
// so it should come while the process is small. It throws SetupError if it cannot.
bool is_offered(std::uint64_t call);
bool is_fatal(std::uint64_t call);

// Has the kernel read memory that may be gone. Gives how much it read, or -1.
ssize_t read_own_memory(std::uintptr_t from, std::span<std::byte> to);

}  // namespace cheri_jni
