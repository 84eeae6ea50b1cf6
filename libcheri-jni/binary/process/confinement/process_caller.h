// A thread of a confined process that waits in a system call.
#pragma once

#include <linux/seccomp.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <vector>

#include "libcheri-jni/binary/process/confinement/confinement.h"
#include "libcheri-jni/system/descriptors/table_caller.h"

namespace cheri_jni::confinement {

// A confined process's memory and threads. They are reached through descriptors opened while it was known to live, so
// nothing here can touch a later process that has the same ID. A bad address throws EFAULT. Thread-safe.
class ConfinedProcess final : public GuestMemory {
 public:
  // Throws SetupError.
  explicit ConfinedProcess(pid_t process);

  void read(GuestPointer from, std::span<std::byte> to) override;
  void write(GuestPointer to, std::span<const std::byte> from) override;
  std::optional<std::string> read_string(GuestPointer from, std::size_t limit) override;

  [[nodiscard]] std::size_t thread_count() const;

  // Has the process close its copy of a descriptor, and waits for that. One that fails to is not waited for again.
  void have_closed(int number);

  // For CHERI_JNI_NEXT_TO_CLOSE.
  int next_to_close(GuestInteger<int> closed);

 private:
  Descriptor directory_;  // In procfs.
  Descriptor memory_;
  std::mutex mutex_;
  std::condition_variable has_closed_;
  std::deque<int> to_close_;
  bool is_responsive_ = true;
};

// The process gets a copy of each new descriptor, so that most calls on it need no supervisor.
class ProcessCaller final : public system_calls::TableCaller {
 public:
  ProcessCaller(system_calls::SystemState& state, ConfinedProcess& process, int listener,
                const seccomp_notif& notification, Approver& approver)
      : TableCaller(state), process_(process), listener_(listener), notification_(notification), approver_(approver) {}

  GuestMemory& memory() override { return process_; }

  // Each call has a thread of the supervisor to itself.
  void before_wait() override {}
  void after_wait() override {}

  bool wants_requests() override { return approver_.wants_requests(); }
  bool permits(const Request& request) override {
    return approver_.permits(static_cast<pid_t>(notification_.pid), request);
  }

  // Whether the process has a copy of what the sandbox holds as `number`.
  bool has_copy(system_calls::GuestDescriptor number);

  // Gives the process its copies of what the call has added. If `result` is the last one's number, that also answers
  // the call, which saves two switches between threads. Throws CallError.
  void hand_over(std::int64_t result);

  // Puts a file in the process alone. Throws CallError.
  void put_at(int number, int descriptor, bool close_on_exec);

 private:
  struct Added {
    int number;
    std::shared_ptr<system_calls::OpenFile> file;
    bool close_on_exec;
  };

  void on_added(int number, const std::shared_ptr<system_calls::OpenFile>& file, bool close_on_exec) override {
    added_.push_back({number, file, close_on_exec});
  }

  [[nodiscard]] bool copy_to_process(int number, int descriptor, bool close_on_exec, bool answers) const;

  ConfinedProcess& process_;
  int listener_;
  const seccomp_notif& notification_;
  Approver& approver_;
  std::vector<Added> added_;
};

}  // namespace cheri_jni::confinement
