// Waiting for threads to forget the bounds that they have cached.
#pragma once

#include <cstdint>
#include <vector>

#include "libcheri-jni/capability/gates.h"

namespace cheri_jni::capability {

struct Thread;

// Compiled code keeps a slot's contents in registers until its next host call. So memory behind a slot that was revoked
// before `begin` is out of reach once every thread that was then inside has departed.
class GracePeriod {
 public:
  // Each thread that it waits for finds its `is_awaited` set at its departure, unless `is_over` sees that first.
  void begin(const Attention& instance);

  [[nodiscard]] bool is_over();

 private:
  struct Awaited {
    Thread* thread;
    std::uint64_t departures;
  };

  std::vector<Awaited> awaited_;
};

}  // namespace cheri_jni::capability
