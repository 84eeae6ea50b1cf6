// Calling into an instance as a thread that has used it ends, for the destructors of its keys.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>

#include "libcheri-jni/compartment.h"

namespace cheri_jni::capability {

// The thread has left the JVM by then, as it has when glibc runs such destructors. So the owner adopts it, like a
// thread that a sandbox started.
class ThreadEnds {
 public:
  struct Link;

  ThreadEnds() = default;
  ThreadEnds(const ThreadEnds&) = delete;
  ThreadEnds& operator=(const ThreadEnds&) = delete;
  ~ThreadEnds();  // Waits for the threads that are being served.

  // For the calling thread. A later function replaces the earlier one. Zero is no timeout.
  void add(Instance& instance, Owner& owner, std::chrono::nanoseconds timeout, EntryPoint function);

  // Threads that end from now on are not served, as in a process that has begun to exit.
  void close();

  // Does now what the calling thread's end would do, in every instance.
  static void serve_this_thread();

  // With no other call in progress: forgets the threads. Fails if one is being served, which may take for ever.
  [[nodiscard]] bool try_clear() { return !has_link_.load(std::memory_order_relaxed) || try_cut_link(); }

 private:
  bool try_cut_link();

  std::mutex mutex_;
  std::shared_ptr<Link> link_;
  std::atomic<bool> has_link_ = false;  // Spares most recycling the mutex.
};

}  // namespace cheri_jni::capability
