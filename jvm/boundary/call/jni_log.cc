#include "jvm/boundary/call/jni_log.h"

#include <utility>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::boundary {
namespace {

const char* describe(ToleratedUse use) {
  switch (use) {
    case ToleratedUse::kUncheckedException:
      return "calls JNI after a Java method without checking for an exception";
    case ToleratedUse::kCallWhilePending:
      return "calls JNI while an exception is pending";
    case ToleratedUse::kCallWhileCritical:
      return "calls JNI inside a critical section";
    case ToleratedUse::kLongCritical:
      return "keeps a critical section open for more than 16 ms";
    case ToleratedUse::kCriticalAtReturn:
      return "returns with a critical section open";
    case ToleratedUse::kUnplannedLocals:
      return "makes more local references than it ensured capacity for";
    case ToleratedUse::kNonBoolean:
      return "passes a jboolean that is neither 0 nor 1";
    case ToleratedUse::kUnmatchedPop:
      return "pops a local frame that it did not push";
    case ToleratedUse::kFinalWrite:
      return "writes a final field";
    case ToleratedUse::kWrongType:
      return "uses a method, field or array through the function for another type";
    case ToleratedUse::kWrongClass:
      return "uses a member with a class argument that is not the member's class";
    case ToleratedUse::kEndedLocalDeleted:
      return "deletes a local reference that has ended, or is not this call's";
  }
  return "";
}

}  // namespace

void JniLog::note(ToleratedUse use) {
  const std::uint32_t bit = 1U << static_cast<unsigned>(use);
  if (policy_.log_sloppy_jni && (noted_.fetch_or(bit) & bit) == 0) {
    log_line(text("sandbox \"", policy_.name, "\" ", describe(use), ". That breaks JNI's rules, and is tolerated."));
  }
}

void JniLog::explain(std::string_view what_it_did) {
  if (explained_.admit(policy_.name, std::string(what_it_did)) == LogBudget::Verdict::kLog) {
    log_line(text("sandbox \"", printable(policy_.name), "\" ", what_it_did));
  }
}

void UseTracker::before_function(const char* name, bool needs_exception_check) {
  if (needs_exception_check && std::exchange(has_unchecked_call_, false)) {
    log_.note(ToleratedUse::kUncheckedException);
  }
  if (open_criticals_ != 0 && !std::string_view(name).ends_with("Critical")) {
    log_.note(ToleratedUse::kCallWhileCritical);
  }
}

void UseTracker::at_return() {
  if (open_criticals_ != 0) {
    log_.note(ToleratedUse::kCriticalAtReturn);
  }
}

void UseTracker::open_critical() {
  if (open_criticals_++ == 0) {
    critical_since_ = std::chrono::steady_clock::now();
  }
}

void UseTracker::close_critical() {
  constexpr std::chrono::milliseconds kLongHold{16};
  if (open_criticals_ == 0) {
    return;
  }
  --open_criticals_;
  if (open_criticals_ == 0 && std::chrono::steady_clock::now() - critical_since_ > kLongHold) {
    log_.note(ToleratedUse::kLongCritical);
  }
}

void UseTracker::use_locals(std::uint64_t count) {
  if (count > planned_locals_) {
    log_.note(ToleratedUse::kUnplannedLocals);
  }
}

}  // namespace cheri_jni::boundary
