// What sandboxes take from the JVM's descriptor table: how many descriptors, and which numbers.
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

// A number that the JVM will not use while this lives. There it names a placeholder, on which reading and writing give
// EBADF.
class ReservedNumber {
 public:
  ReservedNumber() = default;  // For 0, 1 and 2, which need no reserving.
  ReservedNumber(ReservedNumber&& other) noexcept
      : share_(std::move(other.share_)), number_(std::exchange(other.number_, -1)) {}
  ReservedNumber& operator=(ReservedNumber&& other) noexcept {
    std::swap(share_, other.share_);
    std::swap(number_, other.number_);
    return *this;
  }
  ~ReservedNumber();

  // The first free one from `lowest` up. They throw CallError.
  static ReservedNumber first_from(int lowest);
  static ReservedNumber exactly(int number);

  [[nodiscard]] int get() const { return number_; }

 private:
  DescriptorShare share_;
  int number_ = -1;
};

// For a number that the sandbox does not hold. Throws EBADF, as a refusal if the number is open in the JVM.
[[noreturn]] void fail_for_unheld_number(int number);

}  // namespace cheri_jni::system_calls
