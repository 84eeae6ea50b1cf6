// Chooses where the heaps of an instance and its successors lie.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/binary/region/lasting_region.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/policy/policy.h"

namespace cheri_jni::binary {

struct Placement {
  std::string sandbox;
  cheri_jni_layout layout;
  std::shared_ptr<Reservation> heap;  // The same addresses in the JVM.
  std::shared_ptr<LastingRegion> lasting;
};

// Java objects keep pointers of instances that have ended. So that these name nothing, each heap lies above all that
// its predecessors used, until the addresses are spent. Thread-safe.
class AddressAllocator {
 public:
  // `lasting` is null if the sandbox has no Java half.
  explicit AddressAllocator(std::shared_ptr<LastingRegion> lasting = nullptr);

  // First waits for predecessors that are being killed, so that their file locks are free. A windowed heap keeps to
  // the offsets of abi/region_layout.h, modulo the span. Throws SetupError.
  Placement place_heap(const std::string& sandbox, const Limits& limits, bool is_windowed);

  // A process is being killed. Then it is dead, and has given back all of its heap but the start.
  void begin_dying();
  void finish_dying(const cheri_jni_layout& layout, Word heap_kept);

 private:
  // Addresses that are used in order, and then from the start again.
  struct Course {
    Range range;
    Word first = 0;
    Word next = 0;
    bool has_wrapped = false;
  };
  using Reserve = std::function<std::shared_ptr<Reservation>(Range)>;
  static std::shared_ptr<Reservation> advance(Course& course, Word size, bool is_windowed, const Reserve& reserve);

  const std::shared_ptr<LastingRegion> lasting_;
  std::mutex mutex_;
  std::condition_variable died_;
  unsigned dying_ = 0;
  Course own_;  // In the lasting region.
  Course anywhere_;
};

}  // namespace cheri_jni::binary
