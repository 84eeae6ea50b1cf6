#include "libcheri-jni/binary/process/confinement/file_opener.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <system_error>

#include "libcheri-jni/system/core/call_error.h"

namespace cheri_jni::confinement {
namespace {

// Containers refuse unshare, but allow this way to the same end.
bool leave_shared_table(int kept) {
  if (close_range(kept + 1, ~0U, CLOSE_RANGE_UNSHARE) != 0 || (kept > 0 && close_range(0, kept - 1, 0) != 0)) {
    return false;
  }
  // So that no crash report goes to a sandbox's file.
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    syscall(SYS_openat, AT_FDCWD, "/", O_PATH);
  }
  return true;
}

}  // namespace

FileOpener::FileOpener() {
  sem_init(&given_, 0, 0);
  sem_init(&done_, 0, 0);
}

FileOpener::~FileOpener() {
  if (const std::lock_guard lock(mutex_); thread_.joinable()) {
    task_ = nullptr;
    sem_post(&given_);
    thread_.join();
  }
  sem_destroy(&given_);
  sem_destroy(&done_);
}

void FileOpener::run(int listener, const std::function<void()>& task) {
  const std::lock_guard lock(mutex_);
  if (!is_running_) {
    if (thread_.joinable()) {
      thread_.join();
    }
    try {
      thread_ = std::thread(&FileOpener::work, this, listener);
      is_running_ = true;
    } catch (const std::system_error&) {
      system_calls::refuse("open a file while the JVM can start no thread", ENOMEM);
    }
  }
  task_ = &task;
  sem_post(&given_);
  TEMP_FAILURE_RETRY(sem_wait(&done_));
  if (failure_) {
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

// False if the thread should end.
bool FileOpener::await_task() {
  while (true) {
    const timespec deadline{std::time(nullptr) + 2, 0};
    if (sem_timedwait(&given_, &deadline) == 0) {
      return task_ != nullptr;
    }
    // Whoever holds the mutex is about to give a task.
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
      is_running_ = false;
      return false;
    }
  }
}

void FileOpener::work(int listener) {
  pthread_setname_np(pthread_self(), "cheri-jni-opens");
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);  // A handler would look for the JVM's descriptors.
  bool has_own_table = false;
  while (await_task()) {
    try {
      has_own_table = has_own_table || leave_shared_table(listener);
      if (!has_own_table) {
        system_calls::refuse("open a file while close_range fails in the JVM", errno);
      }
      (*task_)();
    } catch (...) {
      failure_ = std::current_exception();
    }
    sem_post(&done_);
  }
}

}  // namespace cheri_jni::confinement
