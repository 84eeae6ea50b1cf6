#include "libcheri-jni/capability/image/debugger.h"

#include <mutex>

#include "libcheri-jni/arch/processor.h"

// The debugger finds these two by name.
extern "C" {

cheri_jni::capability::DebuggerEntry* cheri_jni_debugger_list = nullptr;

// The debugger has a breakpoint here.
[[gnu::noinline, gnu::used]] void cheri_jni_debugger_list_changed() {
  cheri_jni::arch::compiler_barrier(static_cast<void*>(&cheri_jni_debugger_list));
}
}

namespace cheri_jni::capability {
namespace {

std::mutex debugger_list_mutex;

}  // namespace

DebuggerEntry::DebuggerEntry(std::span<const std::byte> code, std::span<const std::byte> elf)
    : code_(code.data()), elf_(elf.data()), elf_size_(elf.size()) {
  if (elf_size_ != 0) {
    const std::lock_guard lock(debugger_list_mutex);
    next_ = cheri_jni_debugger_list;
    cheri_jni_debugger_list = this;
    cheri_jni_debugger_list_changed();
  }
}

DebuggerEntry::~DebuggerEntry() {
  if (elf_size_ != 0) {
    const std::lock_guard lock(debugger_list_mutex);
    DebuggerEntry** link = &cheri_jni_debugger_list;
    while (*link != this) {
      link = &(*link)->next_;
    }
    *link = next_;
    cheri_jni_debugger_list_changed();
  }
}

}  // namespace cheri_jni::capability
