// Chooses where the heaps of an instance and its successors lie.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/policy/policy.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::binary {

// Java objects keep pointers of instances that have ended. So that these name nothing, each heap lies above all that
// its predecessors used, until 32 TiB of addresses are spent. Thread-safe.
class AddressAllocator {
 public:
  AddressAllocator();

  // First waits for predecessors that are being killed, so that their file locks are free.
  cheri_jni_layout place_heap(const Limits& limits);

  // A process is being killed. Then it is dead, and never used more than the start of its heap.
  void begin_dying(const Fault& cause);
  void finish_dying(const cheri_jni_layout& layout, GuestInteger<std::uint64_t> heap_used);

  // Why the latest one ended. An exception in a `finally` block often hides the one that said so.
  [[nodiscard]] std::string last_ending();

 private:
  std::mutex mutex_;
  std::condition_variable died_;
  unsigned dying_ = 0;
  std::uint64_t stale_begin_;
  std::uint64_t next_heap_;
  bool has_wrapped_ = false;
  std::string last_ending_;
};

}  // namespace cheri_jni::binary
