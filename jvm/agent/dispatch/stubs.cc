#include "jvm/agent/dispatch/stubs.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <mutex>

#include "libcheri-jni/arch/native_entry.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

using arch::kStubPageSize;
using arch::kStubSize;

// A page of stubs, then a page for their words. So code is written once, and is never writable again.
std::byte* map_stub_pages() {
  void* pages = mmap(nullptr, 2 * kStubPageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages != MAP_FAILED) {
    auto* code = static_cast<std::byte*>(pages);
    for (std::size_t offset = 0; offset < kStubPageSize; offset += kStubSize) {
      std::memcpy(code + offset, arch::cheri_jni_stub_template, kStubSize);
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
  const arch::StubWords words{context, target};
  std::memcpy(stub + kStubPageSize, &words, sizeof words);
  return stub;
}

}  // namespace cheri_jni::agent
