#include "jvm/agent/dispatch/stubs.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <mutex>
#include <vector>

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

std::mutex stubs_mutex;
[[clang::no_destroy]] std::vector<std::byte*> free_stubs;

}  // namespace

void* make_stub(void* context, void (*target)()) {
  const std::lock_guard lock(stubs_mutex);
  if (free_stubs.empty()) {
    std::byte* page = map_stub_pages();
    for (std::size_t offset = 0; offset < kStubPageSize; offset += kStubSize) {
      free_stubs.push_back(page + offset);
    }
  }
  std::byte* stub = free_stubs.back();
  free_stubs.pop_back();
  const arch::StubWords words{context, target};
  std::memcpy(stub + kStubPageSize, &words, sizeof words);
  return stub;
}

void free_stub(void* stub) {
  const std::lock_guard lock(stubs_mutex);
  free_stubs.push_back(static_cast<std::byte*>(stub));
}

}  // namespace cheri_jni::agent
