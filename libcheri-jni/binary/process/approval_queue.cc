#include "libcheri-jni/binary/process/approval_queue.h"

#include <algorithm>

namespace cheri_jni::binary::process {

bool ApprovalQueue::permits(pid_t sandbox_thread, const Request& request) {
  Channel* channel = channels_.find_by_thread(sandbox_thread);
  if (const std::optional<bool> answer = channel != nullptr ? ask_on(*channel, request) : std::nullopt) {
    return *answer;
  }
  if (const std::lock_guard lock(mutex_); is_closed_) {
    return false;
  }
  bool permitted = false;
  owner_.adopt_thread([&](Host& host) { permitted = host.permits(request); });
  return permitted;
}

// Gives nothing if the channel's thread does not take the request.
std::optional<bool> ApprovalQueue::ask_on(Channel& channel, const Request& request) {
  std::unique_lock lock(mutex_);
  const auto approval = approvals_.insert(approvals_.end(), {&channel, request});
  channel.interrupt();
  // An honest thread cannot end its call while it is in a system call, so nothing notifies of that.
  while (!approval->is_taken && channel.takes_approvals && !is_closed_) {
    changed_.wait_for(lock, std::chrono::milliseconds(20));
  }
  changed_.wait(lock, [&] { return !approval->is_taken || approval->answer; });
  const std::optional<bool> answer = approval->answer;
  approvals_.erase(approval);
  return answer;
}

void ApprovalQueue::answer(Channel& channel, Guest& guest, Host& host) {
  std::unique_lock lock(mutex_);
  for (;;) {
    const auto approval = std::ranges::find_if(
        approvals_, [&](const Approval& each) { return each.channel == &channel && !each.is_taken; });
    if (approval == approvals_.end()) {
      return;
    }
    approval->is_taken = true;
    lock.unlock();
    const auto reply = [&](bool permitted) {
      channel.is_approving = false;
      lock.lock();
      approval->answer = permitted;
      changed_.notify_all();
    };
    channel.is_approving = true;
    try {
      host.before_wait(guest);
      const bool permitted = host.permits(approval->request);
      host.after_wait(guest);
      reply(permitted);
    } catch (...) {
      reply(false);
      throw;
    }
  }
}

void ApprovalQueue::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

}  // namespace cheri_jni::binary::process
