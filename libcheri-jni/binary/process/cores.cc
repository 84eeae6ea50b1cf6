#include "libcheri-jni/binary/process/cores.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "libcheri-jni/arch/spin.h"
#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::binary::process {
namespace {

using Line = std::array<char, 64>;

// Empty if it cannot be read.
Line read_line(int file) {
  Line line{};
  return pread(file, line.data(), line.size() - 1, 0) > 0 ? line : Line{};
}

Line read_line(const char* path) { return read_line(Descriptor(open(path, O_RDONLY | O_CLOEXEC)).get()); }

// A container sees its own control group here, in version 2 or 1. No quota is "max" or -1.
long count_affordable_cores() {
  const Line both = read_line("/sys/fs/cgroup/cpu.max");
  char* rest = nullptr;
  long quota = std::strtol(both.data(), &rest, 10);
  long period = std::strtol(rest, nullptr, 10);
  if (both[0] == '\0') {
    quota = std::strtol(read_line("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").data(), nullptr, 10);
    period = std::strtol(read_line("/sys/fs/cgroup/cpu/cpu.cfs_period_us").data(), nullptr, 10);
  }
  const long cores = BusyThread::count_cores();
  return quota > 0 && period > 0 ? std::min(cores, quota / period) : cores;
}

// The line is as "0.20 0.18 0.12 1/80 11206", where one thread of 80 is runnable.
bool look_for_free_core() {
  static const long cores = count_affordable_cores();
  static const int load = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
  Line line = read_line(load);
  *std::ranges::find(line.begin(), line.end() - 1, '/') = '\0';
  const char* runnable = std::strrchr(line.data(), ' ');
  return runnable != nullptr && std::max(std::strtol(runnable, nullptr, 10), 2L) <= cores;
}

}  // namespace

unsigned BusyThread::count_cores() {
  cpu_set_t set;
  return sched_getaffinity(0, sizeof set, &set) == 0 ? static_cast<unsigned>(CPU_COUNT(&set)) : CPU_SETSIZE;
}

bool has_free_core() {
  constexpr std::uint64_t kTicksBetweenLooks = 3'000'000;
  static std::atomic<std::uint64_t> last_look = 0;
  static std::atomic<bool> answer = false;
  if (const std::uint64_t now = cheri_jni_ticks();
      now - last_look.load(std::memory_order_relaxed) > kTicksBetweenLooks) {
    last_look.store(now, std::memory_order_relaxed);
    answer.store(look_for_free_core(), std::memory_order_relaxed);
  }
  return answer.load(std::memory_order_relaxed);
}

}  // namespace cheri_jni::binary::process
