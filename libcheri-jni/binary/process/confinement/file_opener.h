// Opening files for a process sandbox without touching the JVM's descriptor table.
#pragma once

#include <semaphore.h>

#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace cheri_jni::confinement {

// A thread with a descriptor table of its own. Record locks belong to a table, so what it closes releases none of
// Java's. It runs only while files are being opened: it ends after a second or two without a task. Thread-safe.
class FileOpener {
 public:
  FileOpener();
  FileOpener(const FileOpener&) = delete;
  FileOpener& operator=(const FileOpener&) = delete;
  ~FileOpener();

  // Runs `task` on that thread, and passes on what it throws. Of the JVM's descriptors, it can use only `listener`,
  // which must be the same in every call.
  void run(int listener, const std::function<void()>& task);

 private:
  void work(int listener);
  bool await_task();

  std::mutex mutex_;  // Held for a whole task.
  sem_t given_{};
  sem_t done_{};
  const std::function<void()>* task_ = nullptr;  // Null to stop.
  std::exception_ptr failure_;
  bool is_running_ = false;
  std::thread thread_;
};

}  // namespace cheri_jni::confinement
