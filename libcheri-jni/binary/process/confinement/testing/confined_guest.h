// The test guest, confined and supervised.
#pragma once

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <cstddef>
#include <utility>

#include "libcheri-jni/binary/process/confinement/confinement.h"
#include "libcheri-jni/binary/process/confinement/testing/test_guest.h"
#include "libcheri-jni/system/testing/sandbox.h"

namespace cheri_jni::confinement {

// This machine, or one with an older Landlock if the tests are run with TEST_LANDLOCK_ABI set.
inline Machine test_machine() {
  Machine machine = Machine::inspect();
  if (const char* ceiling = std::getenv("TEST_LANDLOCK_ABI")) {
    machine.landlock_abi = std::min(machine.landlock_abi, std::stol(ceiling));
  }
  return machine;
}

class ConfinedGuest final : public system_calls::TestSandbox, private Approver {
 public:
  using PlanEditor = std::function<void(cheri_jni_confinement_plan&)>;

  explicit ConfinedGuest(system_calls::TestAuthority& authority, const PlanEditor& edit_plan = nullptr,
                         const Machine& machine = test_machine())
      : authority_(authority), confinement_(Confinement::create(authority, machine)) {
    spawn();
    cheri_jni_confinement_plan plan = confinement_->plan();
    if (edit_plan) {
      edit_plan(plan);
    }
    EXPECT_EQ(write(channel_.get(), &plan, sizeof plan), static_cast<ssize_t>(sizeof plan));
    supervisor_ = confinement_->supervise(process_, receive_listener(), *this);
  }

  ~ConfinedGuest() override { ConfinedGuest::end(); }

  void kill_and_reap() {
    if (!std::exchange(is_reaped_, true)) {
      kill(process_, SIGKILL);
      waitpid(process_, nullptr, 0);
    }
  }

  void end() override {
    kill_and_reap();
    supervisor_.reset();
  }

  Word first_argument_address() override { return call(TEST_GUEST_ECHO, ""); }

  [[nodiscard]] pid_t process() const { return process_; }
  Confinement& confinement() { return *confinement_; }

 private:
  void spawn() {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), 0);
    channel_ = Descriptor(ends[0]);
    const Descriptor far_end(ends[1]);
    std::vector<std::string> variables = confinement_->environment();
    std::vector<char*> environment(variables.size() + 1);
    std::transform(variables.begin(), variables.end(), environment.begin(), [](auto& each) { return each.data(); });
    std::string program = CHERI_JNI_TEST_GUESTS "/confinement_test_guest";
    const std::array<char*, 2> arguments{program.data(), nullptr};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, far_end.get(), TEST_GUEST_CHANNEL);
    const int error = posix_spawn(&process_, program.c_str(), &actions, nullptr, arguments.data(), environment.data());
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
      throw std::runtime_error("cannot start " + program);
    }
  }

  Descriptor receive_listener() {
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    char byte = 0;
    iovec data{&byte, 1};
    msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
    int listener = -1;
    if (recvmsg(channel_.get(), &message, MSG_CMSG_CLOEXEC) == 1) {
      std::memcpy(&listener, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof listener);
    }
    return Descriptor(listener);
  }

  // Gives -EINTR if the process dies.
  std::int64_t run(system_calls::TestCall& request) override {
    test_guest_message message{static_cast<std::int64_t>(request.number), {}, {}, {}};
    auto* memory = reinterpret_cast<std::byte*>(message.memory);
    std::copy(request.words.begin(), request.words.end(), message.words);
    std::copy(request.is_pointer.begin(), request.is_pointer.end(), message.is_pointer);
    std::copy(request.memory.begin(), request.memory.end(), memory);
    send(channel_.get(), &message, offsetof(test_guest_message, memory) + request.memory.size(), MSG_NOSIGNAL);
    if (read(channel_.get(), &message, sizeof message) <= 0) {
      return -EINTR;
    }
    std::copy_n(memory, request.memory.size(), request.memory.begin());
    return message.number;
  }

  bool wants_requests() override { return authority_.has_application(); }
  bool permits(pid_t, const Request& request) override { return authority_.ask_application(request); }

  system_calls::TestAuthority& authority_;
  std::unique_ptr<Confinement> confinement_;
  pid_t process_ = 0;
  bool is_reaped_ = false;
  Descriptor channel_;
  std::unique_ptr<Supervisor> supervisor_;
};

class ConfinedTest : public system_calls::SandboxTest {
 protected:
  ConfinedGuest& guest() { return static_cast<ConfinedGuest&>(sandbox()); }
};

}  // namespace cheri_jni::confinement
