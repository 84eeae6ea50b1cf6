// A critical array whose copy is made only where the sandbox touches it.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "jvm/boundary/classes/descriptor.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni::boundary {

// Thread-safe.
class PagedArray final : public Pager {
 public:
  PagedArray(GlobalReference array, Type element) : array_(std::move(array)), element_(element) {}

  void fill(std::size_t offset, SharedBytes to) override;

  // Once the loan has ended: `fill` then faults, whatever the sandbox has made of its addresses.
  void close();

  // As write_changes and read_changes, for the parts of `copy` that have been filled.
  void write_back(JNIEnv* env, SharedBytes copy);
  void read_again(JNIEnv* env, SharedBytes copy);

 private:
  struct Piece {
    std::size_t offset;
    std::size_t size;
    std::unique_ptr<std::byte[]> original;
  };

  const GlobalReference array_;
  const Type element_;
  std::mutex mutex_;
  std::vector<Piece> pieces_;
  bool is_closed_ = false;
};

}  // namespace cheri_jni::boundary
