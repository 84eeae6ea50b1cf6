// A capability sandbox's descriptors.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>

#include "libcheri-jni/system/core/caller.h"
#include "libcheri-jni/system/core/jvm_descriptors.h"
#include "libcheri-jni/system/core/open_file.h"

namespace cheri_jni::system_calls {

// Each number is reserved in the JVM, but the file is open under another one: Java can close a number that it is given,
// and the sandbox must not get whatever Java opens next. Thread-safe; throws CallError.
class DescriptorTable {
 public:
  explicit DescriptorTable(std::string_view sandbox);

  [[nodiscard]] std::string_view sandbox() const { return sandbox_; }

  std::shared_ptr<OpenFile> get(GuestDescriptor number);
  std::shared_ptr<OpenFile> find(GuestDescriptor number);  // Null if it is not open.

  // Takes the first number from `lowest` up that is free in the JVM too.
  int add(std::shared_ptr<OpenFile> file, bool close_on_exec, int lowest = 0);
  void replace(GuestDescriptor number, std::shared_ptr<OpenFile> file, bool close_on_exec);
  void close(GuestDescriptor number);

  // Only remembered: a sandbox cannot exec, and the host's descriptors always have the flag.
  bool is_close_on_exec(GuestDescriptor number);
  void set_close_on_exec(GuestDescriptor number, bool value);

  // What holds the instance's record locks on a file, until any of its descriptors for that file is closed.
  // `may_write` says whether a write lock could follow. It is asked only when the holder is made.
  std::shared_ptr<OpenFile> lock_holder(const OpenFile& file, const std::function<bool()>& may_write);

 private:
  struct Slot {
    ReservedNumber number;
    std::shared_ptr<OpenFile> file;
    bool close_on_exec = false;
  };

  Slot& open_slot(GuestDescriptor number);

  // For a file that the sandbox has taken from `number`. Unlocks `lock`, as closing can block.
  void drop(int number, const std::shared_ptr<OpenFile>& file, std::unique_lock<std::mutex>& lock);

  const std::string_view sandbox_;
  std::mutex mutex_;
  std::map<int, Slot> slots_;
  std::map<OpenFile::Identity, std::shared_ptr<OpenFile>> lock_holders_;
};

}  // namespace cheri_jni::system_calls
