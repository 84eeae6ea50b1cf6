#include "jvm/agent/dispatch/stubs.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <mutex>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

// In native_entry.S. Every stub is a copy, and finds its two words exactly one page after itself, so code pages are
// filled once and never writable again.
extern "C" const std::byte cheri_jni_stub_template[];

namespace cheri_jni::agent {
namespace {

constexpr std::size_t kStubPageSize = 4096;

struct StubWords {
  void* context;
  void (*target)();
};
constexpr std::size_t kStubSize = sizeof(StubWords);

std::byte* map_stub_pages() {
  void* pages = mmap(nullptr, 2 * kStubPageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages != MAP_FAILED) {
    auto* code = static_cast<std::byte*>(pages);
    for (std::size_t offset = 0; offset < kStubPageSize; offset += kStubSize) {
      std::memcpy(code + offset, cheri_jni_stub_template, kStubSize);
    }
    if (mprotect(code, kStubPageSize, PROT_READ | PROT_EXEC) == 0) {
      return code;
    }
  }
  throw SetupError(text("cannot map memory for native methods: ", error_text(errno)));
}

}  // namespace

void* make_stub(void* context, void (*target)()) {
  static std::mutex mutex;
  static std::byte* page = nullptr;
  static std::size_t used = kStubPageSize;

  const std::lock_guard lock(mutex);
  if (used == kStubPageSize) {
    page = map_stub_pages();
    used = 0;
  }
  std::byte* stub = page + used;
  used += kStubSize;
  const StubWords words{context, target};
  std::memcpy(stub + kStubPageSize, &words, sizeof words);
  return stub;
}

}  // namespace cheri_jni::agent
