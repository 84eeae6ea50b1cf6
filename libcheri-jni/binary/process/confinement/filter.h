// The system calls that a process sandbox may make without asking.
#pragma once

#include <linux/filter.h>
#include <sys/syscall.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace cheri_jni::confinement {

// Each acts on the descriptor in its first argument alone. The supervisor opened that for no more than the policy
// allows, and the kernel holds these calls to that, whatever their other arguments.
inline constexpr std::array kDirectDescriptorCalls = {
    SYS_fadvise64, SYS_fallocate,  SYS_fdatasync,       SYS_flock,       SYS_fstat, SYS_fstatfs,   SYS_fsync,
    SYS_ftruncate, SYS_getdents64, SYS_getpeername,     SYS_getsockname, SYS_lseek, SYS_pread64,   SYS_preadv,
    SYS_preadv2,   SYS_pwrite64,   SYS_pwritev,         SYS_pwritev2,    SYS_read,  SYS_readahead, SYS_readv,
    SYS_recvfrom,  SYS_shutdown,   SYS_sync_file_range, SYS_write,       SYS_writev};

// Every call that has no rule goes to the supervisor, which refuses all that it does not carry out itself. The program
// has CHERI_JNI_OWN_PROCESS where the process's ID belongs. Throws SetupError.
const std::vector<sock_filter>& filter_program();

}  // namespace cheri_jni::confinement
