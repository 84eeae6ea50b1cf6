// What sandboxes take from the JVM's descriptor table: how many descriptors, and for how long.
#pragma once

#include <utility>

#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::system_calls {

// Counts one of the JVM's descriptors as held for a sandbox, for as long as it lives.
class DescriptorShare {
 public:
  DescriptorShare() = default;  // Counts none.
  DescriptorShare(DescriptorShare&& other) noexcept : counts_(std::exchange(other.counts_, false)) {}
  DescriptorShare& operator=(DescriptorShare&& other) noexcept {
    std::swap(counts_, other.counts_);
    return *this;
  }
  ~DescriptorShare();

  // Throws ENFILE once all sandboxes together hold three quarters of the descriptors that the JVM may have.
  static DescriptorShare take();

 private:
  bool counts_ = false;
};

// How many descriptors the JVM may have.
int descriptor_limit();

// A duplicate of `original` at the first free number from `lowest` up. Throws CallError.
Descriptor duplicate_from(int original, int lowest);

// Whether `other` shares the open file, and so the position and flags, of the host's own descriptor `own`.
bool is_duplicate(int own, int other);

}  // namespace cheri_jni::system_calls
