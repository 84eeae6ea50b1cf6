#include "jvm/agent/reporting/fault_log.h"

#include <algorithm>
#include <ranges>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

const char* what_happened(FaultLog::Occasion occasion) {
  switch (occasion) {
    case FaultLog::Occasion::kCallAlone:
      return "failed one call";
    case FaultLog::Occasion::kInCall:
      return "failed, and restarts with its state lost";
    case FaultLog::Occasion::kBetweenCalls:
      return "failed between calls, and restarts with its state lost";
    case FaultLog::Occasion::kNormalEnd:
      return "did not end cleanly, so output that it had buffered may be lost";
  }
}

// Enough frames to get from abort to the library. The exception has them all.
std::string innermost_frames(const Fault& fault) {
  constexpr std::size_t kMostFrames = 6;
  std::string frames;
  for (const NativeFrame& frame : fault.frames() | std::views::take(kMostFrames)) {
    frames += text(frames.empty() ? "; at " : " < ", printable(frame.function), '(', printable(frame.file),
                   frame.line == 0 ? "" : text(':', frame.line), ')');
  }
  return frames;
}

}  // namespace

void FaultLog::write(Occasion occasion, const Fault& fault, Clock::time_point now) {
  const std::string name = printable(sandbox_);
  std::unique_lock lock(mutex_);
  const auto full_at = std::max(budget_is_full_at_, now) + kTimePerLine;
  if (full_at > now + kMostLines * kTimePerLine) {
    const bool is_first = left_out_++ == 0;
    lock.unlock();
    if (is_first) {
      log_line(text("sandbox \"", name, "\" fails so often that only one fault a minute is logged."));
    }
    return;
  }
  budget_is_full_at_ = full_at;
  lock.unlock();
  flush();
  log_line(
      text("sandbox \"", name, "\" ", what_happened(occasion), ": ", printable(fault.what()), innermost_frames(fault)));
}

void FaultLog::note_ending(std::string cause) {
  const std::lock_guard lock(mutex_);
  last_ending_ = std::move(cause);
}

std::string FaultLog::last_ending() {
  const std::lock_guard lock(mutex_);
  return last_ending_;
}

void FaultLog::flush() {
  std::unique_lock lock(mutex_);
  const std::uint64_t count = std::exchange(left_out_, 0);
  lock.unlock();
  if (count != 0) {
    log_line(text("sandbox \"", printable(sandbox_), "\" had ", count, " more faults that were not logged."));
  }
}

}  // namespace cheri_jni::agent
