// The part of the JVM's descriptors that sandboxes may have.
#pragma once

#include <utility>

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

}  // namespace cheri_jni::system_calls
