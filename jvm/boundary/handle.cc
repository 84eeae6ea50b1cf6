#include "jvm/boundary/handle.h"

#include <sys/random.h>

#include <cerrno>

#include "jvm/boundary/failure.h"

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

void HandleSource::refill() {
  constexpr std::uint32_t kBatch = 1 << 12;
  static const Word stride = (random_word() | 1) << kHandleKindBits;
  static std::atomic<Word> counter = random_word();
  stride_ = stride;
  number_ = counter.fetch_add(kBatch, std::memory_order_relaxed) * stride;
  remaining_ = kBatch;
}

}  // namespace cheri_jni::boundary
