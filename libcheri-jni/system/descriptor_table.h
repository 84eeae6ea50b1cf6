// A capability sandbox's descriptors.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "libcheri-jni/system/open_file.h"

namespace cheri_jni::system_calls {

// Its numbers have nothing to do with the JVM's. Thread-safe; throws CallError.
class DescriptorTable {
 public:
  static constexpr int kCapacity = 1024;

  DescriptorTable();

  std::shared_ptr<OpenFile> get(int number);
  std::shared_ptr<OpenFile> find(int number);  // Null if it is not open.

  // Takes the first free number from `lowest` up.
  int add(std::shared_ptr<OpenFile> file, bool close_on_exec, int lowest = 0);
  void replace(int number, std::shared_ptr<OpenFile> file, bool close_on_exec);
  void close(int number);

  // Only remembered: a sandbox cannot exec, and the host's descriptors always have the flag.
  bool is_close_on_exec(int number);
  void set_close_on_exec(int number, bool value);

  // What holds the instance's record locks on a file, until any of its descriptors for that file is closed.
  // `may_write` says whether a write lock could follow. It is asked only when the holder is made.
  std::shared_ptr<OpenFile> lock_holder(const OpenFile& file, const std::function<bool()>& may_write);

 private:
  struct Slot {
    std::shared_ptr<OpenFile> file;
    bool close_on_exec = false;
  };

  Slot& open_slot(int number);
  void exchange(int number, Slot slot, bool must_be_open);

  std::mutex mutex_;
  std::vector<Slot> slots_;
  std::map<OpenFile::Identity, std::shared_ptr<OpenFile>> lock_holders_;
};

}  // namespace cheri_jni::system_calls
