#include "libcheri-jni/process/questions.h"

#include <algorithm>

namespace cheri_jni::process {

bool Questions::permits(pid_t sandbox_thread, const Request& request) {
  Channel* channel = switchboard_.find_by_thread(sandbox_thread);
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

// Gives nothing if the channel's thread does not take the question.
std::optional<bool> Questions::ask_on(Channel& channel, const Request& request) {
  std::unique_lock lock(mutex_);
  const auto question = questions_.insert(questions_.end(), {&channel, request});
  channel.interrupt();
  // An honest thread cannot end its call while it is in a system call, so nothing notifies of that.
  while (!question->is_taken && channel.takes_questions && !is_closed_) {
    changed_.wait_for(lock, std::chrono::milliseconds(20));
  }
  changed_.wait(lock, [&] { return !question->is_taken || question->answer; });
  const std::optional<bool> answer = question->answer;
  questions_.erase(question);
  return answer;
}

void Questions::answer(Channel& channel, Guest& guest, Host& host) {
  std::unique_lock lock(mutex_);
  for (;;) {
    const auto question = std::ranges::find_if(
        questions_, [&](const Question& each) { return each.channel == &channel && !each.is_taken; });
    if (question == questions_.end()) {
      return;
    }
    question->is_taken = true;
    lock.unlock();
    const auto reply = [&](bool permitted) {
      channel.is_answering_question = false;
      lock.lock();
      question->answer = permitted;
      changed_.notify_all();
    };
    channel.is_answering_question = true;
    try {
      host.before_wait(guest);
      const bool permitted = host.permits(question->request);
      host.after_wait(guest);
      reply(permitted);
    } catch (...) {
      reply(false);
      throw;
    }
  }
}

void Questions::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

}  // namespace cheri_jni::process
