#include "jvm/agent/instance/instance_status.h"

#include <utility>

#include "jvm/agent/reporting/listeners.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {

bool InstanceStatus::close() {
  const bool was_open = !is_closed_.exchange(true);
  sandbox_.close_fast_paths();
  return was_open;
}

void InstanceStatus::reset() {
  if (close()) {
    sandbox_.statistics.count_reset(Statistics::Cause::kRequest);
    sandbox_.fault_log.note_ending("Java asked for it");
  }
}

void InstanceStatus::fail_in_call(const Fault& fault) {
  const bool is_first = claim_end();
  take_unthrown_fault();
  if (is_first) {
    announce(fault, FaultLog::Occasion::kInCall, close());
  } else {
    close();
  }
}

void InstanceStatus::fail_between_calls(const Fault& fault) {
  auto unthrown =
      std::make_unique<Fault>(fault.reason(), text("failed between calls, and lost its state: ", fault.what()));
  unthrown->set_frames(fault.frames());
  if (claim_end(std::move(unthrown))) {
    post_fault(sandbox_.name, fault);
    announce(fault, FaultLog::Occasion::kBetweenCalls, close());
  }
}

std::unique_ptr<Fault> InstanceStatus::take_unthrown_fault() {
  const std::lock_guard lock(mutex_);
  return std::move(unthrown_fault_);
}

bool InstanceStatus::claim_end(std::unique_ptr<Fault> unthrown) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_end_claimed_, true)) {
    return false;
  }
  unthrown_fault_ = std::move(unthrown);
  return true;
}

void InstanceStatus::announce(const Fault& fault, FaultLog::Occasion occasion, bool was_open) {
  if (was_open) {
    sandbox_.statistics.count_reset(Statistics::Cause::kFault);
    sandbox_.fault_log.note_ending(fault.what());
    tell_listeners(Notice::kFault, sandbox_.name, fault.what(), fault.reason());
  }
  sandbox_.fault_log.write(is_ending_normally ? FaultLog::Occasion::kNormalEnd : occasion, fault);
}

}  // namespace cheri_jni::agent
