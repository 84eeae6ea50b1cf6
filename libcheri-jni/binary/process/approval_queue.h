// Takes the supervisor's requests to the application, for its approval.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "libcheri-jni/binary/process/channel_pool.h"
#include "libcheri-jni/binary/process/confinement/confinement.h"
#include "libcheri-jni/compartment.h"

namespace cheri_jni::binary::process {

// A SecurityManager judges by the Java stack, so a request goes to the thread whose call made the system call. If no
// such thread is waiting, it is asked on the supervisor's. Thread-safe.
class ApprovalQueue final : public Approver {
 public:
  ApprovalQueue(Owner& owner, ChannelPool& channels) : owner_(owner), channels_(channels) {}

  // For a thread that was interrupted while it waited on `channel`.
  void answer(Channel& channel, Guest& guest, Host& host);

  // Refuses all that is not being answered yet, and all that comes later.
  void close();

  bool wants_requests() override { return owner_.wants_requests(); }
  bool permits(pid_t sandbox_thread, const Request& request) override;

 private:
  struct Approval {
    const Channel* channel;
    const Request& request;
    bool is_taken = false;
    std::optional<bool> answer = std::nullopt;
  };

  std::optional<bool> ask_on(Channel& channel, const Request& request);

  Owner& owner_;
  ChannelPool& channels_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Approval> approvals_;
  bool is_closed_ = false;
};

}  // namespace cheri_jni::binary::process
