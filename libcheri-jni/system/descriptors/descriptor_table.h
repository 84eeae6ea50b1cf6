// One instance's descriptors, whatever its kind of sandbox.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "libcheri-jni/system/core/caller.h"
#include "libcheri-jni/system/core/open_file.h"
#include "libcheri-jni/system/descriptors/retired_numbers.h"

namespace cheri_jni::system_calls {

struct TableOptions {
  int lowest_number = STDERR_FILENO + 1;  // Besides those of the standard streams.
  bool close_keeps_jvm_locks = false;

  // Called on Java's thread, with no lock held, perhaps just after the instance has ended.
  std::function<void(int number)> on_closed_by_java = nullptr;
};

// Each file is open twice in the JVM. Java may use and close the sandbox's number for it, so the host uses only the
// other one, in OpenFile. Numbers 0 to 2 are the sandbox's own. Thread-safe; throws CallError.
class DescriptorTable : public std::enable_shared_from_this<DescriptorTable> {
 public:
  DescriptorTable(const Authority& authority, TableOptions options);
  DescriptorTable(const DescriptorTable&) = delete;
  DescriptorTable& operator=(const DescriptorTable&) = delete;
  ~DescriptorTable();

  [[nodiscard]] const std::string& sandbox() const { return sandbox_; }
  [[nodiscard]] bool is_of(const Authority& authority) const { return authority_ == &authority; }

  std::shared_ptr<OpenFile> find(GuestDescriptor number);  // Null unless the sandbox holds it.

  // These take a file that is in no other slot, or a standard stream. The first takes a number from `lowest` up.
  int add(std::shared_ptr<OpenFile> file, bool close_on_exec, int lowest = 0);
  void replace(GuestDescriptor number, std::shared_ptr<OpenFile> file, bool close_on_exec);

  bool close(GuestDescriptor number);  // False unless the sandbox held it.
  std::vector<int> numbers_between(unsigned first, unsigned last);

  // Only remembered: a sandbox cannot exec, and the host's descriptors always have the flag. Java's never do.
  bool is_close_on_exec(GuestDescriptor number);
  bool set_close_on_exec(GuestDescriptor number, bool value);  // False unless the sandbox holds it.

  // What holds the instance's record locks on a file, until any of its descriptors for that file is closed.
  // `may_write` says whether a write lock could follow. It is asked only when the holder is made.
  std::shared_ptr<OpenFile> lock_holder(const OpenFile& file, const std::function<bool()>& may_write);

  // The kernel counts descriptors in transit over sockets against the JVM's limit, so they take shares too.
  void count_as_in_transit(std::size_t count);
  void count_as_arrived(std::size_t count);

  // For the functions below.
  bool forget(int number);
  bool count_given_to_java(int number, int change);

 private:
  struct Slot {
    HeldNumber number;  // Not open for 0 to 2.
    std::shared_ptr<OpenFile> file;
    bool close_on_exec = false;
  };

  // These two with the mutex held.
  void insert(int number, Slot slot);
  Slot extract(int number);

  // Without it, as closing can block.
  void dispose(Slot slot, bool is_ending, std::vector<HeldNumber>& to_retire) const;
  void close_slot(int number, Slot slot);

  const Authority* const authority_;  // Only compared: a close by Java can keep the table a moment longer than that.
  const std::string sandbox_;
  const TableOptions options_;
  std::mutex mutex_;
  std::map<int, Slot> slots_;
  std::map<OpenFile::Identity, std::shared_ptr<OpenFile>> lock_holders_;
  std::vector<DescriptorShare> in_transit_;
};

// Whether a sandbox has a file open at this number.
bool is_sandbox_number(int number);

// Java is about to close `number`. If that is a sandbox's, the sandbox loses it too, as on plain JNI. Says whether
// Java is to go ahead: a number that the sandbox has put in another FileDescriptor too is retired instead.
bool note_close_by_java(int number);

// For a sandbox that puts a number in a FileDescriptor. False unless it is the sandbox's own. From then on it names no
// other file, until Java closes it or the sandbox takes it out again. That is false unless it was given.
bool give_number_to_java(const Authority& sandbox, int number);
bool take_number_from_java(const Authority& sandbox, int number);

}  // namespace cheri_jni::system_calls
