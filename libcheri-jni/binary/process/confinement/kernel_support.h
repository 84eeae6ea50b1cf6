// Whether this kernel can confine a process.
#pragma once

#include <cstdint>
#include <string>

namespace cheri_jni::confinement {

inline constexpr long kOldestLandlockAbi = 2;

// Ends each message about a host that cannot confine a process.
inline constexpr const char* kOtherIsolation = ". With isolation=translated, a sandbox needs none of that.";

// What confinement depends on. Tests describe machines other than this one.
struct Machine {
  // Throws SetupError if the kernel has no Landlock.
  static Machine inspect();

  long landlock_abi;
  std::string control_groups_file = "/proc/self/cgroup";
  std::string control_groups_mount = "/sys/fs/cgroup";
};

// Gives the Landlock ABI to use, or throws SetupError with what is missing and how to mend it.
std::uint32_t require_kernel_support(const Machine& machine);

}  // namespace cheri_jni::confinement
