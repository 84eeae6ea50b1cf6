// Telling a debugger where a sandbox class's code is. tools/gdb reads the list, from a process or a core file.
// GDB's own interface for generated code will not do: it cannot relocate a linked file.
#pragma once

#include <cstddef>
#include <span>

namespace cheri_jni::capability {

// Lists the code for as long as it lives. Both spans must outlive it. The script knows the order of the members.
class DebuggerEntry {
 public:
  // Does nothing if `elf` is empty, as it is for a class built without -g.
  DebuggerEntry(std::span<const std::byte> code, std::span<const std::byte> elf);
  DebuggerEntry(const DebuggerEntry&) = delete;
  DebuggerEntry& operator=(const DebuggerEntry&) = delete;
  ~DebuggerEntry();

 private:
  DebuggerEntry* next_ = nullptr;
  [[maybe_unused]] const std::byte* code_;
  [[maybe_unused]] const std::byte* elf_;
  std::size_t elf_size_;
};

}  // namespace cheri_jni::capability
