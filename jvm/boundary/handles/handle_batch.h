// How one sealed handle follows from the last. See handle.h. The fast path's assembly is built from this too.
#pragma once

#include <bit>
#include <cstddef>

#include "libcheri-jni/abi/pointer.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::boundary {

struct HandleBatch {
  static constexpr int kRotation = 64 - abi::kTagShift;

  Word next() {
    counter += stride;
    return std::rotr(counter, kRotation);
  }

  // The batch as it was `count` handles ago.
  [[nodiscard]] HandleBatch before(std::size_t count) const { return {counter - count * stride, stride}; }

  // The last handle, rotated left by its tag's width so that adding the stride wraps round without touching the tag.
  Word counter = 0;
  Word stride = 0;
};

}  // namespace cheri_jni::boundary
