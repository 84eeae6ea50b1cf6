// Takes the supervisor's questions to the application.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "libcheri-jni/binary/process/channel_pool.h"
#include "libcheri-jni/binary/process/confinement/confinement.h"
#include "libcheri-jni/compartment.h"

namespace cheri_jni::binary::process {

// A SecurityManager judges by the Java stack, so a question goes to the thread whose call made the system call. If no
// such thread is waiting, it is asked on the supervisor's. Thread-safe.
class ApprovalQueue final : public Approver {
 public:
  ApprovalQueue(Owner& owner, ChannelPool& channel_pool) : owner_(owner), channel_pool_(channel_pool) {}

  // For a thread that was interrupted while it waited on `channel`.
  void answer(Channel& channel, Guest& guest, Host& host);

  // Refuses all that is not being answered yet, and all that comes later.
  void close();

  bool wants_requests() override { return owner_.wants_requests(); }
  bool permits(pid_t sandbox_thread, const Request& request) override;

 private:
  struct Question {
    const Channel* channel;
    const Request& request;
    bool is_taken = false;
    std::optional<bool> answer = std::nullopt;
  };

  std::optional<bool> ask_on(Channel& channel, const Request& request);

  Owner& owner_;
  ChannelPool& channel_pool_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Question> approvals_;
  bool is_closed_ = false;
};

}  // namespace cheri_jni::binary::process
