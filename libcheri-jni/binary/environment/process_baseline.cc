#include "libcheri-jni/binary/environment/process_baseline.h"

#include <fnmatch.h>

#include <algorithm>
#include <initializer_list>

#include "libcheri-jni/arch/system_calls.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/call_error.h"
#include "libcheri-jni/system/files/paths.h"

namespace cheri_jni::binary {
namespace {

using system_calls::Access;
using system_calls::Grants;
using system_calls::is_within;

Grants make_system_grants() {
  Grants grants;
  for (const char* path : {
           // The loader and the C library.
           "/etc/ld.so.cache",
           "/etc/locale.alias",
           "/etc/localtime",
           "/usr/lib/locale",
           arch::kCharacterSetDirectory,
           "/usr/lib64/gconv",
           "/usr/share/locale",
           "/usr/share/zoneinfo",
           // Processors and memory, by which libraries size their pools.
           "/proc/cgroups",
           "/proc/cpuinfo",
           "/proc/loadavg",
           "/proc/meminfo",
           "/proc/stat",
           "/proc/sys/vm",
           "/sys/devices/system/cpu",
           "/sys/devices/system/node",
           "/sys/kernel/mm",
           // The kernel's version, features and random identifiers.
           "/proc/filesystems",
           "/proc/sys/crypto/fips_enabled",
           "/proc/sys/kernel/ngroups_max",
           "/proc/sys/kernel/osrelease",
           "/proc/sys/kernel/random/uuid",
           "/proc/sys/net/core/somaxconn",
           "/proc/sys/net/ipv4/tcp_fastopen",
           "/proc/version",
       }) {
    grants.add(path, Access::kRead);
  }
  // The way to the limits and block sizes that `is_resource_fact` allows.
  for (const char* path : {"/sys/block", "/sys/dev/block", "/sys/devices", "/sys/fs/cgroup"}) {
    grants.add(path, Access::kLook);
  }
  return grants;
}

const Grants& system_grants() {
  static const Grants& grants = *new Grants(make_system_grants());  // Sandboxes may still run while the JVM exits.
  return grants;
}

bool matches_any(const char* path, std::initializer_list<const char*> patterns, int flags = 0) {
  return std::any_of(patterns.begin(), patterns.end(),
                     [&](const char* pattern) { return fnmatch(pattern, path, flags) == 0; });
}

// Here * also matches a slash.
bool is_resource_fact(const std::string& path) {
  if (is_within(path, "/sys/fs/cgroup")) {
    return matches_any(&path[path.rfind('/') + 1], {"cgroup.controllers", "cpu.*", "cpuset.*", "memory.*"});
  }
  return path.starts_with("/sys/devices/") && matches_any(path.c_str(), {"*/block/*/queue/*", "*/nvme/*/queue/*"});
}

}  // namespace

ProcessBaseline::ProcessBaseline(Libraries& libraries, pid_t process, TemporaryDirectory& temporary_directory)
    : libraries_(libraries), process_directory_(text("/proc/", process)), temporary_directory_(temporary_directory) {}

bool ProcessBaseline::allows(const std::string& path, Access access) {
  if (is_within(path, temporary_directory_.path())) {
    if (!temporary_directory_.restore()) {
      system_calls::refuse("use its TMPDIR, which cannot be made in the JVM's TMPDIR, /tmp or java.io.tmpdir", ENOENT);
    }
    return true;
  }
  if (access == Access::kLook &&
      (is_within(temporary_directory_.path(), path) || system_grants().leads_through(path))) {
    return true;
  }
  return Baseline::allows(path, access) || system_grants().covers(path, access) ||
         (access != Access::kWrite && is_resource_fact(path)) || libraries_.allows(path, access);
}

// Not mem, which writes to read-only pages; nor root, cwd, ns, net or what else leads beyond the process.
bool ProcessBaseline::is_own_process_entry(const std::string& path, Access access) {
  if (!is_within(path, process_directory_)) {
    return access == Access::kLook && (path == "/proc/self" || path == "/proc/mounts");
  }
  const char* entry = path.c_str() + process_directory_.size();
  if (matches_any(entry, {"/comm", "/task/*/comm"}, FNM_PATHNAME)) {
    return true;  // How threads are named.
  }
  if (matches_any(entry, {"/exe", "/fd/*"}, FNM_PATHNAME)) {
    return access == Access::kLook;
  }
  return access != Access::kWrite &&
         matches_any(entry,
                     {"", "/auxv", "/cgroup", "/cmdline", "/cpuset", "/fd", "/limits", "/maps", "/mountinfo", "/mounts",
                      "/smaps", "/smaps_rollup", "/stat", "/statm", "/status", "/task", "/task/*", "/task/*/stat",
                      "/task/*/status"},
                     FNM_PATHNAME);
}

std::optional<GuestInteger<int>> ProcessBaseline::descriptor_at(const std::string& path) {
  return Baseline::descriptor_at(
      is_within(path, process_directory_) ? text("/proc/self", path.substr(process_directory_.size())) : path);
}

// Only the text of such a link is followed, so where it leads is checked like any other path.
std::optional<std::string> ProcessBaseline::read_procfs_link(const std::string& path, int link) {
  if (path == "/proc/self") {
    return std::string(system_calls::name_of(process_directory_));
  }
  return is_own_process_entry(path, Access::kLook) ? std::optional(system_calls::link_target(link)) : std::nullopt;
}

// jemalloc reads its options from a link in /etc.
bool ProcessBaseline::is_probe(const std::string& path) {
  return libraries_.is_loader_probe(path) || matches_any(path.c_str(), {"/etc/*malloc.conf"});
}

}  // namespace cheri_jni::binary
