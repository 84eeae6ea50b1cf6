// What an instance's system calls share, and the part of a Caller that is the same for every kind of sandbox.
#pragma once

#include <memory>

#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/support/once.h"
#include "libcheri-jni/system/descriptors/descriptor_table.h"
#include "libcheri-jni/system/files/file_system.h"

namespace cheri_jni::system_calls {

// One for each instance. Thread-safe.
class SystemState {
 public:
  // `baseline` is null for a capability sandbox. The others run unchanged binaries, whose C library asks for more.
  SystemState(Authority& authority, Baseline* baseline, TableOptions options = {})
      : authority_(authority), baseline_(baseline), options_(std::move(options)) {}

  [[nodiscard]] bool runs_binary() const { return baseline_ != nullptr; }
  Authority& authority() { return authority_; }
  Cancellation& cancellation() { return cancellation_; }

  // Built at first use: most instances open no file, and there can be 100,000 of them.
  DescriptorTable& table();
  FileSystem& files();

 private:
  Authority& authority_;
  Baseline* baseline_;
  TableOptions options_;
  Cancellation cancellation_;
  Once has_table_;
  Once has_files_;
  std::shared_ptr<DescriptorTable> table_;
  std::unique_ptr<FileSystem> files_;
};

// For one call. All throw CallError.
class TableCaller : public Caller {
 public:
  explicit TableCaller(SystemState& state) : state_(state) {}

  [[nodiscard]] bool runs_binary() const { return state_.runs_binary(); }
  Authority& authority() { return state_.authority(); }
  Cancellation& cancellation() { return state_.cancellation(); }
  DescriptorTable& table() { return state_.table(); }
  FileSystem& files() { return state_.files(); }

  std::shared_ptr<OpenFile> file(GuestDescriptor number) final;
  std::shared_ptr<OpenFile> file_to_inspect(GuestDescriptor number) final;
  int install(Descriptor descriptor, int flags) final;
  int open(const PermittedOpening& opening, int flags) final;
  int open_stream(int stream, int flags) final;

  // A file that is open for no more than the policy grants, so that mprotect cannot widen a mapping of it.
  std::shared_ptr<OpenFile> file_to_map(GuestDescriptor number, bool is_shared_and_writable);

  // As in DescriptorTable.
  int add(const std::shared_ptr<OpenFile>& file, bool close_on_exec, int lowest = 0);
  void replace(GuestDescriptor number, const std::shared_ptr<OpenFile>& file, bool close_on_exec);

  // Gives the sandbox both ends of a pipe or a socket pair, or neither.
  int install_pair(std::array<int, 2> ends, int flags, GuestPointer result);

  // Makes a system call that may block, within a wait.
  template <typename Call>
  auto blocking(const Call& call) {
    return waiting([&] { return cancellation().blocking(call); });
  }

 protected:
  // The table has a new entry.
  virtual void on_added(int /*number*/, const std::shared_ptr<OpenFile>& /*file*/, bool /*close_on_exec*/) {}

 private:
  SystemState& state_;
};

}  // namespace cheri_jni::system_calls
