#include "libcheri-jni/system/files/forbidden.h"

#include <linux/magic.h>
#include <linux/major.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>

#include "libcheri-jni/arch/system_calls.h"
#include "libcheri-jni/system/core/call_error.h"
#include "libcheri-jni/system/files/paths.h"

namespace cheri_jni::system_calls {
namespace {

// The parts of procfs that describe the machine, and no process.
bool is_machine_fact(std::string_view canonical) {
  constexpr auto kFacts = std::to_array<std::string_view>(
      {"/proc/cgroups", "/proc/cpuinfo", "/proc/diskstats", "/proc/filesystems", "/proc/loadavg", "/proc/meminfo",
       "/proc/stat", "/proc/sys", "/proc/uptime", "/proc/version", "/proc/vmstat"});
  return std::any_of(kFacts.begin(), kFacts.end(), [&](std::string_view fact) { return is_within(canonical, fact); });
}

bool is_forbidden_on_procfs(std::string_view canonical, Access access) {
  if (canonical == "/proc") {
    return access != Access::kLook;
  }
  return access == Access::kWrite || !is_machine_fact(canonical);
}

// The JVM and the fork server read these with a parser that trusts them.
bool is_system_locale(std::string_view canonical) {
  constexpr auto kPlaces = std::to_array<std::string_view>(
      {"/etc/locale.alias", "/usr/lib/locale", "/usr/lib64/gconv", "/usr/share/locale", arch::kCharacterSetDirectory});
  return std::ranges::any_of(kPlaces, [&](std::string_view place) { return is_within(canonical, place); });
}

auto file_system_type(int descriptor) {
  struct statfs status{};
  checked(fstatfs(descriptor, &status));
  return status.f_type;
}

}  // namespace

bool is_forbidden_path(std::string_view canonical, Access access) {
  // HotSpot maps its counters from a file in /tmp/hsperfdata_USER: that is JVM memory, and truncating it is a crash.
  // Its attach socket, .java_pidN, loads any agent.
  return canonical.find("/hsperfdata_") != std::string_view::npos || name_of(canonical).starts_with(".java_pid") ||
         (access == Access::kWrite && is_system_locale(canonical)) ||
         (is_within(canonical, "/proc") && is_forbidden_on_procfs(canonical, access));
}

bool is_forbidden_file(int descriptor, std::string_view canonical, Access access) {
  switch (file_system_type(descriptor)) {
    case PROC_SUPER_MAGIC:
      return is_forbidden_on_procfs(canonical, access);
    // Writing here freezes, kills or starves processes, or has the kernel run a program.
    case BINFMTFS_MAGIC:
    case CGROUP_SUPER_MAGIC:
    case CGROUP2_SUPER_MAGIC:
    case SECURITYFS_MAGIC:
    case SYSFS_MAGIC:
      return access == Access::kWrite;
    // These trace other processes.
    case BPF_FS_MAGIC:
    case DEBUGFS_MAGIC:
    case TRACEFS_MAGIC:
      return true;
    default:
      return false;
  }
}

bool is_forbidden_device(const struct stat& status) {
  return S_ISBLK(status.st_mode) ||
         (S_ISCHR(status.st_mode) && major(status.st_rdev) == MEM_MAJOR && !is_harmless_device(status));
}

bool is_harmless_device(const struct stat& status) {
  const unsigned number = minor(status.st_rdev);
  return S_ISCHR(status.st_mode) && major(status.st_rdev) == MEM_MAJOR &&
         (number == 3 || number == 5 || number == 7 || number == 8 || number == 9);
}

bool is_on_procfs(int descriptor) { return file_system_type(descriptor) == PROC_SUPER_MAGIC; }

}  // namespace cheri_jni::system_calls
