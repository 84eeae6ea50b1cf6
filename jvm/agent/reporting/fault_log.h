// The line on standard error that each of a sandbox's faults gets, since Java may swallow the exception.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

#include "libcheri-jni/fault.h"

namespace cheri_jni::agent {

// Thread-safe. A library that fails on every call must not fill the disk, and a server that runs for months must still
// hear of a new fault. So there is a budget of lines, which slowly grows back.
class FaultLog {
 public:
  enum class Occasion : std::uint8_t {
    kCallAlone,  // The instance, if there was one, carries on.
    kInCall,
    kBetweenCalls,
    kNormalEnd
  };

  using Clock = std::chrono::steady_clock;

  explicit FaultLog(std::string sandbox) : sandbox_(std::move(sandbox)) {}

  void write(Occasion occasion, const Fault& fault, Clock::time_point now = Clock::now());

  // Says how many faults have had no line since this was last said.
  void flush();

  // Why the sandbox last lost its state. An exception in a `finally` block often hides the one that said so.
  void note_ending(std::string cause);
  [[nodiscard]] std::string last_ending();

 private:
  static constexpr int kMostLines = 100;
  static constexpr std::chrono::minutes kTimePerLine{1};

  const std::string sandbox_;
  std::mutex mutex_;
  Clock::time_point budget_is_full_at_;
  std::uint64_t left_out_ = 0;
  std::string last_ending_;
};

}  // namespace cheri_jni::agent
