// Whether an instance takes new calls, and if not, who has been told why. However many threads see an instance end, it
// is counted once and logged once.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "jvm/agent/instance/sandbox_base.h"
#include "libcheri-jni/fault.h"

namespace cheri_jni::agent {

// Thread-safe. Stops nothing: see SandboxInstance for that.
class InstanceStatus {
 public:
  explicit InstanceStatus(SandboxBase& sandbox) : sandbox_(sandbox) {}

  // New calls must go elsewhere. Those in progress may still finish.
  [[nodiscard]] bool is_closed() const { return is_closed_.load(std::memory_order_relaxed); }
  bool close();  // Says whether it was open.

  // Closes it because Java asked for a fresh instance.
  void reset();

  // Closes it for a fault that a call is about to throw.
  void fail_in_call(const Fault& fault);

  // Closes it for a fault that no call saw. That is kept for the next call, since nothing else would tell Java that the
  // library's state is gone.
  void fail_between_calls(const Fault& fault);
  std::unique_ptr<Fault> take_unthrown_fault();

  // Says whether the caller is the first to know of the end. If so, it is the one to announce it.
  bool claim_end(std::unique_ptr<Fault> unthrown = nullptr);
  void announce(const Fault& fault, FaultLog::Occasion occasion, bool was_open);

  // Set while JNI_OnUnload or exit handlers run. They have their own time limit, and their faults restart nothing.
  std::atomic<bool> is_ending_normally = false;

 private:
  SandboxBase& sandbox_;
  std::atomic<bool> is_closed_ = false;

  std::mutex mutex_;
  bool is_end_claimed_ = false;
  std::unique_ptr<Fault> unthrown_fault_;
};

}  // namespace cheri_jni::agent
