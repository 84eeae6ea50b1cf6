// Decides when an instance has been busy for long enough that its code is worth laying out by how its branches go.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "libcheri-jni/arch/x86_64/translated/machine.h"

namespace cheri_jni::binary::translated {

// That takes two more translations of the code in use. So it waits until the guest has run for several times as long,
// and again for longer each time that the guest turns to other code.
class Tuner {
 public:
  explicit Tuner(translator::Machine& machine) : machine_(machine) {}

  // How long after one sample the next is wanted.
  [[nodiscard]] std::chrono::milliseconds period() const;

  // `is_running` says whether some thread is in the guest's code. It has its counters at that address.
  void sample(bool is_running, std::uint64_t counters);

 private:
  enum class Stage : std::uint8_t { kWaiting, kCounting, kLaidOut };

  translator::Machine& machine_;
  Stage stage_ = Stage::kWaiting;
  unsigned hits_ = 0;    // Samples of this stage that found it running code that was translated already.
  unsigned misses_ = 0;  // Since it was last found running.
  std::size_t patience_ = 1;
  std::size_t last_size_ = 0;
  std::size_t counted_size_ = 0;
};

}  // namespace cheri_jni::binary::translated
