// A thread of a confined process that waits in a system call.
#pragma once

#include <linux/seccomp.h>

#include <functional>
#include <mutex>
#include <vector>

#include "libcheri-jni/binary/process/confinement/confinement.h"
#include "libcheri-jni/binary/process/confinement/descriptor_numbers.h"
#include "libcheri-jni/binary/process/confinement/file_opener.h"
#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/system/core/caller.h"

namespace cheri_jni::confinement {

// A confined process's memory and descriptors. They are reached through descriptors opened while it was known to live,
// so nothing here can touch a later process that has the same ID. A bad address throws EFAULT. Thread-safe.
class ConfinedProcess final : public GuestMemory {
 public:
  // Throws SetupError.
  ConfinedProcess(const Authority& authority, pid_t process);

  void read(GuestPointer from, std::span<std::byte> to) override;
  void write(GuestPointer to, std::span<const std::byte> from) override;
  std::optional<std::string> read_string(GuestPointer from, std::size_t limit) override;

  std::shared_ptr<system_calls::OpenFile> pin_file(system_calls::GuestDescriptor number);
  std::shared_ptr<system_calls::OpenFile> borrow_socket(system_calls::GuestDescriptor number);

  // Ends a connect that the supervisor is blocked in. The sandbox shares the socket, so it decides whether that blocks.
  void shut_down_borrowed_sockets();

  [[nodiscard]] std::size_t thread_count() const;
  [[nodiscard]] bool is_blocking(system_calls::GuestDescriptor number) const;

  [[nodiscard]] bool may_read_input() const { return may_read_input_; }

  DescriptorNumbers& numbers() { return numbers_; }
  FileOpener& opener() { return opener_; }

 private:
  const pid_t id_;
  const bool may_read_input_;
  DescriptorNumbers numbers_;
  FileOpener opener_;
  Descriptor directory_;  // In procfs.
  Descriptor memory_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<system_calls::OpenFile>> borrowed_;
};

class ProcessCaller final : public system_calls::Caller {
 public:
  ProcessCaller(ConfinedProcess& process, int listener, const seccomp_notif& notification, Approver& approver)
      : process_(process), listener_(listener), notification_(notification), approver_(approver) {}

  GuestMemory& memory() override { return process_; }
  std::shared_ptr<system_calls::OpenFile> file(system_calls::GuestDescriptor number) override {
    return process_.pin_file(number);
  }
  std::shared_ptr<system_calls::OpenFile> socket(system_calls::GuestDescriptor number) override {
    return process_.borrow_socket(number);
  }
  std::optional<int> stream(system_calls::GuestDescriptor number) override { return process_.numbers().stream(number); }
  int install(Descriptor descriptor, int flags) override;
  int open(const system_calls::PermittedOpening& opening, int flags) override;
  int open_stream(int stream, int flags) override;

  // Closes what the process has as `number`, and keeps the kernel from handing that out.
  void put_null_at(int number, int flags);

  // The same, with a descriptor that polls as ready when a read of standard input would not wait.
  void put_input_at(int number, int flags);

  // Each call has a thread of the supervisor to itself.
  void before_wait() override {}
  void after_wait() override {}

  bool wants_requests() override { return approver_.wants_requests(); }
  bool permits(const Request& request) override {
    return approver_.permits(static_cast<pid_t>(notification_.pid), request);
  }

 private:
  // Reserves a number, and has `fill` put a descriptor there.
  int add(DescriptorNumbers::Stream stream, const std::function<void(int number)>& fill);

  // `descriptor` is in the calling thread's table.
  void copy_to_process(int descriptor, int number, int flags) const;

  ConfinedProcess& process_;
  int listener_;
  const seccomp_notif& notification_;
  Approver& approver_;
};

}  // namespace cheri_jni::confinement
