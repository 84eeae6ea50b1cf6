#include "libcheri-jni/process/warden.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <vector>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::process {
namespace {

// The warden inherits `socket` and nothing else: no descriptor, signal setting or terminal. In a session of its own, it
// survives what is sent to the JVM's process group, and so can clean up. Gives 0 or an error number.
int spawn_warden(std::string program, std::vector<std::string> environment, int socket, pid_t& process) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int error = posix_spawn_file_actions_adddup2(&actions, socket, CHERI_JNI_WARDEN_SOCKET);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    error |= posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  }
  error |= posix_spawn_file_actions_addclosefrom_np(&actions, CHERI_JNI_WARDEN_SOCKET + 1);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

  std::vector<char*> variables;
  variables.reserve(environment.size() + 1);
  for (std::string& variable : environment) {
    variables.push_back(variable.data());
  }
  variables.push_back(nullptr);
  const std::array<char*, 2> arguments{program.data(), nullptr};
  if (error == 0) {
    error = posix_spawn(&process, program.c_str(), &actions, &attributes, arguments.data(), variables.data());
  }
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

void fail_to_start(std::string_view step) {
  throw SetupError(text("cannot start a process sandbox: ", step, ": ", error_text(errno)));
}

std::array<Descriptor, 2> make_packet_sockets() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_to_start("making a socket");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Warden::Warden(std::string program, const Confinement& confinement)
    : program_(std::move(program)), confinement_(confinement) {
  start();
}

Warden::~Warden() { stop(); }

void Warden::start() {
  auto [ours, theirs] = make_packet_sockets();
  const cheri_jni_confinement_plan& plan = confinement_.plan();
  if (cheri_jni_send_packet(ours.get(), &plan, sizeof plan, nullptr, 0) < 0) {
    fail_to_start("sending its plan");
  }
  errno = spawn_warden(program_, confinement_.environment(), theirs.get(), process_);
  if (errno != 0) {
    fail_to_start(text("running ", program_));
  }
  socket_ = std::move(ours);
}

void Warden::stop() {
  if (socket_.is_open()) {
    // Closing would not be enough while a child that the JVM is starting holds a copy.
    shutdown(socket_.get(), SHUT_RDWR);
    socket_ = Descriptor();
    TEMP_FAILURE_RETRY(waitpid(process_, nullptr, 0));
  }
}

void Warden::order(const cheri_jni_order& order, const std::array<int, CHERI_JNI_ORDER_DESCRIPTORS>& descriptors) {
  const std::lock_guard lock(mutex_);
  const auto send = [&] {
    return cheri_jni_send_packet(socket_.get(), &order, sizeof order, descriptors.data(), descriptors.size()) >= 0;
  };
  if (send()) {
    return;
  }
  if (errno == EPIPE || errno == ECONNRESET || !socket_.is_open()) {
    stop();
    start();
    if (send()) {
      return;
    }
  }
  fail_to_start("reaching its warden");
}

}  // namespace cheri_jni::process
