// Receiving seccomp notifications, and sending the answers.
#pragma once

#include <linux/seccomp.h>

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::confinement {

struct Answer {
  std::int64_t result = 0;  // Or -errno.

  // The kernel runs the call after all. Sound only if the decision rested on registers alone: memory may have changed.
  bool proceeds = false;
};

// Answers on threads that sleep in between. One more is started whenever all are busy, up to a limit, as an answer may
// wait for a peer or for the application, which may in turn wait for the sandbox. Spare ones end after a second.
class NotificationServer {
 public:
  using Handler = std::function<Answer(int listener, const seccomp_notif&)>;

  // Throws SetupError. `handler` must not throw. `interrupt` makes handlers that are blocked return.
  // `has_spare_threads` is asked before each worker beyond the second is started.
  NotificationServer(Descriptor listener, Handler handler, std::function<void()> interrupt,
                     std::function<bool()> has_spare_threads);
  NotificationServer(const NotificationServer&) = delete;
  NotificationServer& operator=(const NotificationServer&) = delete;
  ~NotificationServer();

 private:
  void work();
  bool receive(seccomp_notif& notification);
  void send(const seccomp_notif& notification, const Answer& answer);
  bool watch_listener(int operation);
  bool add_worker();
  bool leave_if_spare();

  Descriptor listener_;
  Descriptor events_;
  Handler handler_;
  std::function<void()> interrupt_;
  std::function<bool()> has_spare_threads_;

  std::mutex mutex_;
  std::condition_variable worker_idle_;
  std::vector<std::thread> workers_;
  std::thread last_to_leave_;  // The next one to leave joins it.
  std::size_t busy_ = 0;
  bool stopping_ = false;
};

}  // namespace cheri_jni::confinement
