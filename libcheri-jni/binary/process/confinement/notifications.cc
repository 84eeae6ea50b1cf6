#include "libcheri-jni/binary/process/confinement/notifications.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <system_error>

#include "libcheri-jni/setup_failure.h"

namespace cheri_jni::confinement {
namespace {

constexpr std::size_t kMostWorkers = 64;
constexpr int kSpareWorkerMilliseconds = 1000;

// From Linux 6.6: wake the other side on the processor that is about to fall idle.
constexpr unsigned long kSetListenerFlags = SECCOMP_IOW(4, __u64);
constexpr unsigned long kSynchronousWakeUp = 1;

// Always readable. Watching it wakes every worker, and all servers share it, as descriptors can be scarce. It is -1 if
// it cannot be made yet.
int stop_event() {
  [[clang::no_destroy]] static std::mutex mutex;
  static int event = -1;
  const std::lock_guard lock(mutex);
  event = event >= 0 ? event : eventfd(1, EFD_CLOEXEC);
  return event;
}

// Changing a watch, unlike adding one, cannot fail.
bool watch_stop_event(int events, int operation, std::uint32_t wanted) {
  epoll_event stop{wanted, {.fd = stop_event()}};
  return stop.data.fd >= 0 && epoll_ctl(events, operation, stop.data.fd, &stop) == 0;
}

}  // namespace

NotificationServer::NotificationServer(Descriptor listener, Handler handler, std::function<void()> interrupt,
                                       std::function<bool()> has_spare_threads)
    : listener_(std::move(listener)),
      events_(epoll_create1(EPOLL_CLOEXEC)),
      handler_(std::move(handler)),
      interrupt_(std::move(interrupt)),
      has_spare_threads_(std::move(has_spare_threads)) {
  ioctl(listener_.get(), kSetListenerFlags, kSynchronousWakeUp);
  const std::lock_guard lock(mutex_);
  if (!events_.is_open() || !watch_stop_event(events_.get(), EPOLL_CTL_ADD, 0) || !watch_listener(EPOLL_CTL_ADD) ||
      !add_worker()) {
    fail_setup("cannot start the sandbox's supervisor");
  }
}

NotificationServer::~NotificationServer() {
  {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    watch_stop_event(events_.get(), EPOLL_CTL_MOD, EPOLLIN);
    // Repeatedly, as a handler may have been just about to block.
    while (busy_ > 0) {
      interrupt_();
      worker_idle_.wait_for(lock, std::chrono::milliseconds(10));
    }
  }
  for (std::thread& worker : workers_) {
    worker.join();
  }
  if (last_to_leave_.joinable()) {
    last_to_leave_.join();
  }
}

// One worker at a time learns of a notification, so none blocks in receiving one that another has taken.
bool NotificationServer::watch_listener(int operation) {
  epoll_event event{EPOLLIN | EPOLLONESHOT, {.fd = listener_.get()}};
  return epoll_ctl(events_.get(), operation, listener_.get(), &event) == 0;
}

bool NotificationServer::add_worker() {
  try {
    workers_.emplace_back(&NotificationServer::work, this);
    return true;
  } catch (const std::system_error& error) {
    errno = error.code().value();
    return false;
  }
}

// One idle worker always stays.
bool NotificationServer::leave_if_spare() {
  const std::lock_guard lock(mutex_);
  if (stopping_ || workers_.size() <= busy_ + 1) {
    return false;
  }
  if (last_to_leave_.joinable()) {
    last_to_leave_.join();
  }
  const auto self = std::ranges::find(workers_, std::this_thread::get_id(), &std::thread::get_id);
  last_to_leave_ = std::move(*self);
  workers_.erase(self);
  return true;
}

void NotificationServer::work() {
  pthread_setname_np(pthread_self(), "cheri-jni-calls");
  for (seccomp_notif notification{}; receive(notification);) {
    {
      const std::lock_guard lock(mutex_);
      if (stopping_) {
        return;
      }
      ++busy_;
      if (busy_ == workers_.size() && busy_ < kMostWorkers && (busy_ < 2 || has_spare_threads_())) {
        add_worker();
      }
    }
    const Answer answer = handler_(listener_.get(), notification);
    {
      const std::lock_guard lock(mutex_);
      --busy_;  // Before the sandbox can make its next call, or that would start a worker for nothing.
    }
    worker_idle_.notify_one();
    send(notification, answer);
  }
}

// False once there will be no more for this worker.
bool NotificationServer::receive(seccomp_notif& notification) {
  for (int timeout = kSpareWorkerMilliseconds;;) {
    epoll_event event{};
    const auto ready = TEMP_FAILURE_RETRY(epoll_wait(events_.get(), &event, 1, timeout));
    if (ready == 0 && !leave_if_spare()) {
      timeout = -1;
      continue;
    }
    if (ready != 1 || event.data.fd != listener_.get() || (event.events & EPOLLHUP) != 0) {
      return false;
    }
    notification = {};
    const bool received =
        (event.events & EPOLLIN) != 0 && ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_RECV, &notification) == 0;
    watch_listener(EPOLL_CTL_MOD);
    if (received) {
      return true;
    }
  }
}

// It fails only if the thread has been killed.
void NotificationServer::send(const seccomp_notif& notification, const Answer& answer) {
  seccomp_notif_resp response{};
  response.id = notification.id;
  if (answer.proceeds) {
    response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  } else if (answer.result < 0) {
    response.error = static_cast<int>(answer.result);
  } else {
    response.val = answer.result;
  }
  TEMP_FAILURE_RETRY(ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_SEND, &response));
}

}  // namespace cheri_jni::confinement
