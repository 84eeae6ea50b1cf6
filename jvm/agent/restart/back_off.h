// Keeps a library that fails on every call from spending the machine on restarts.
#pragma once

#include <jni.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <set>

namespace cheri_jni::agent {

// Counts the instances in a row that failed before any call had returned. Once they are many, the methods that they
// failed in are refused for a while, which doubles each time. Any other method may still start an instance, so a
// program that has only been fed bad input is not held up. Thread-safe.
class BackOff {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr std::uint64_t kFreeStarts = 64;
  static constexpr std::chrono::milliseconds kFirstPause{50};
  static constexpr std::chrono::milliseconds kLongestPause{5000};

  // An instance is starting, for a call of `method` if that is not null. Says whether backing off begins with it.
  bool note_start(jmethodID method, Clock::time_point now = Clock::now()) {
    constexpr std::uint64_t kMostDoublings = 16;
    const std::lock_guard lock(mutex_);
    methods_.insert(method);
    if (++starts_ > kFreeStarts) {
      until_ = now + std::min(kLongestPause, kFirstPause * (1 << std::min(starts_ - kFreeStarts - 1, kMostDoublings)));
    }
    return starts_ == kFreeStarts + 1;
  }

  // A call has returned, or Java has asked for a fresh instance.
  void clear() {
    const std::lock_guard lock(mutex_);
    starts_ = 0;
    until_ = {};
    methods_.clear();
  }

  // How long it will be until a call of `method` may start an instance, or nothing if it may now.
  [[nodiscard]] std::optional<std::chrono::milliseconds> pause_for(jmethodID method,
                                                                   Clock::time_point now = Clock::now()) const {
    const std::lock_guard lock(mutex_);
    if (now >= until_ || !methods_.contains(method)) {
      return std::nullopt;
    }
    return std::chrono::ceil<std::chrono::milliseconds>(until_ - now);
  }

  [[nodiscard]] bool is_active() const {
    const std::lock_guard lock(mutex_);
    return starts_ > kFreeStarts;
  }

 private:
  mutable std::mutex mutex_;
  std::uint64_t starts_ = 0;
  Clock::time_point until_;
  std::set<jmethodID> methods_;
};

}  // namespace cheri_jni::agent
