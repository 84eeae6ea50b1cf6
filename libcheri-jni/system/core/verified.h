// The result of a check. A function that takes one cannot be called unless the check has run.
#pragma once

#include <utility>

namespace cheri_jni::system_calls {

// A value that only the class `Check` can make, and nobody can change.
template <typename T, typename Check>
class [[nodiscard]] Verified {
 public:
  const T& operator*() const { return value_; }
  const T* operator->() const { return &value_; }

  T release() && { return std::move(value_); }

 private:
  friend Check;

  explicit Verified(T value) : value_(std::move(value)) {}

  T value_;
};

}  // namespace cheri_jni::system_calls
