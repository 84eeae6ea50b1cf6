// What Sandboxes.statistics tells about a sandbox.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "libcheri-jni/policy/policy.h"

namespace cheri_jni::agent {

// Java reads these as SandboxStatistics.Figure, in the same order.
enum Figure : std::uint8_t {
  kCalls,
  kFaults,
  kResets,
  kInstances,
  kMemory,
  kReferences,
  kBuffers,
  kScans,
  kLeakedBuffers,
  kLeakedReferences,
  kRestarts,
  kState,
  kFigureCount
};
using Figures = std::array<std::int64_t, kFigureCount>;

// Java sees these as SandboxStatistics.State, in the same order. The later is the worse.
enum class State : std::uint8_t { kNormal, kNeedsReset, kBackingOff };

// Counts one sandbox's resets and scans, and posts a Flight Recorder event for each. Thread-safe.
class Statistics {
 public:
  enum class Cause : bool { kRequest, kFault };

  explicit Statistics(const Policy& policy) : policy_(policy) {}

  void count_reset(Cause cause);
  void count_restart() { ++counts_[kRestarts]; }
  void count_scan(std::chrono::nanoseconds duration, std::uint64_t leaked_buffers, std::uint64_t leaked_references);

  void add_to(Figures& figures) const;

 private:
  const Policy& policy_;
  std::array<std::atomic<std::uint64_t>, kFigureCount> counts_{};
};

}  // namespace cheri_jni::agent
