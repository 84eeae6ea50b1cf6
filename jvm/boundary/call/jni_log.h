// What the log says about a sandbox's use of JNI.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <string_view>

#include "libcheri-jni/policy/policy.h"
#include "libcheri-jni/support/log_budget.h"

namespace cheri_jni::boundary {

// Uses of JNI that break its rules, that real libraries rely on, and that do no harm here.
enum class ToleratedUse : std::uint8_t {
  kUncheckedException,
  kCallWhilePending,
  kCallWhileCritical,
  kLongCritical,
  kCriticalAtReturn,
  kUnplannedLocals,
  kNonBoolean,
  kUnmatchedPop,
  kFinalWrite,
  kWrongType,
  kWrongClass,
  kEndedLocalDeleted,
};

// One sandbox class's. Thread-safe.
class JniLog {
 public:
  explicit JniLog(const Policy& policy) : policy_(policy) {}

  // Logs each kind once, if the policy has `log_sloppy_jni`.
  void note(ToleratedUse use);

  // Says why the sandbox did not get what plain JNI gives. Logs each text once, so it must be one of few.
  void explain(std::string_view what_it_did);

 private:
  const Policy& policy_;
  std::atomic<std::uint32_t> noted_ = 0;
  LogBudget explained_;
};

// Finds the tolerated uses that show only in the order of one call's JNI functions.
class UseTracker {
 public:
  static constexpr std::uint64_t kGuaranteedLocals = 16;

  explicit UseTracker(JniLog& log) : log_(log) {}

  void before_function(const char* name, bool needs_exception_check);
  void at_return();

  void call_java() { has_unchecked_call_ = true; }
  void check_for_exception() { has_unchecked_call_ = false; }

  void open_critical();
  void close_critical();

  void plan_locals(std::uint64_t count) { planned_locals_ = std::max(planned_locals_, count); }
  void use_locals(std::uint64_t count);

 private:
  JniLog& log_;
  bool has_unchecked_call_ = false;
  std::uint32_t open_criticals_ = 0;
  std::chrono::steady_clock::time_point critical_since_;
  std::uint64_t planned_locals_ = kGuaranteedLocals;
};

}  // namespace cheri_jni::boundary
