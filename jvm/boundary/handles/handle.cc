#include "jvm/boundary/handles/handle.h"

#include <sys/random.h>

#include <cerrno>

#include "jvm/jdk/jni_support.h"

namespace cheri_jni::boundary {

Word random_word() {
  Word word = 0;
  while (getrandom(&word, sizeof(word), 0) != sizeof(word)) {
    if (errno != EINTR) {
      fail(Reason::kUnavailable, "the kernel gives no random bytes: ", error_text(errno));
    }
  }
  return word;
}

HandleBatch HandleSource::reserve(std::uint32_t size) {
  static const Word stride = (random_word() | 1) << (kHandleKindBits + HandleBatch::kRotation);
  static std::atomic<Word> counter = random_word();
  return {counter.fetch_add(size, std::memory_order_relaxed) * stride | abi::kHandleTag, stride};
}

}  // namespace cheri_jni::boundary
