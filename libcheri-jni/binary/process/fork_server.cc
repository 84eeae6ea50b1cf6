#include "libcheri-jni/binary/process/fork_server.h"

#include <fcntl.h>
#include <gnu/lib-names.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>
#include <vector>

#include "libcheri-jni/binary/environment/environment.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary::process {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& each) { return each.data(); });
  return pointers;
}

// The fork server keeps `socket` and nothing else: no descriptor or signal setting. In a process group of its own,
// it survives what is sent to the JVM's, and so can clean up. It stays in the JVM's session, as Linux may schedule each
// session as one group, and a thread can yield its core only within its group. Gives 0 or an error number.
int spawn_server(const std::string& program, std::vector<std::string> environment, int socket, pid_t& process) {
  std::vector<std::string> arguments = global_system_libraries();
  arguments.insert(arguments.begin(), program);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int error = posix_spawn_file_actions_adddup2(&actions, socket, CHERI_JNI_FORK_SERVER_SOCKET);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    error |= posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

  if (error == 0) {
    error = posix_spawn(&process, program.c_str(), &actions, &attributes, pointers_to(arguments).data(),
                        pointers_to(environment).data());
  }
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

void fail_to_start(std::string_view step) { fail_setup(text("cannot start a process sandbox: ", step)); }

std::array<Descriptor, 2> make_packet_sockets() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_to_start("making a socket");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::shared_ptr<ForkServer> ForkServer::share(const std::string& program, const Authority& authority,
                                              const Confinement& confinement) {
  struct Registry {
    std::mutex mutex;
    std::map<std::tuple<const Authority*, std::string, std::vector<std::string>>, std::weak_ptr<ForkServer>> servers;
  };
  static Registry& registry = *new Registry;  // Classes may still load while the JVM exits.
  std::vector<std::string> environment = confinement.environment();
  // The sandbox may be able to write in those directories, and the fork server is not confined. With its C library
  // loaded by path, it takes nothing from them.
  if (authority.policy().environment.contains("LD_LIBRARY_PATH")) {
    std::filesystem::path file = path_of_loaded(LIBC_SO);
    environment.emplace_back("LD_PRELOAD=");
    for (const char* part : {LIBC_SO, LIBPTHREAD_SO, LIBDL_SO, LIBRT_SO}) {
      environment.back() += file.replace_filename(part).string() + ' ';
    }
  }
  const std::lock_guard lock(registry.mutex);
  std::erase_if(registry.servers, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<ForkServer>& known = registry.servers[{&authority, program, environment}];
  std::shared_ptr<ForkServer> server = known.lock();
  if (server == nullptr) {
    known = server = std::make_shared<ForkServer>(program, environment);
  }
  server->send({{}, 0, confinement.plan()}, {});
  return server;
}

ForkServer::ForkServer(std::string program, std::vector<std::string> environment)
    : program_(std::move(program)), environment_(std::move(environment)) {
  start();
}

ForkServer::~ForkServer() { stop(); }

void ForkServer::start() {
  auto [ours, theirs] = make_packet_sockets();
  errno = spawn_server(program_, environment_, theirs.get(), process_);
  if (errno != 0) {
    fail_to_start(text("running ", program_));
  }
  socket_ = std::move(ours);
}

void ForkServer::stop() {
  if (socket_.is_open()) {
    // Closing would not be enough while a child that the JVM is starting holds a copy.
    shutdown(socket_.get(), SHUT_RDWR);
    socket_ = Descriptor();
    TEMP_FAILURE_RETRY(waitpid(process_, nullptr, 0));
  }
}

void ForkServer::send(const cheri_jni_fork_request& request, std::span<const int> descriptors) {
  const std::lock_guard lock(mutex_);
  const auto try_to_send = [&] {
    return cheri_jni_send_packet(socket_.get(), &request, sizeof request, descriptors.data(), descriptors.size()) >= 0;
  };
  if (try_to_send()) {
    return;
  }
  if (errno == EPIPE || errno == ECONNRESET || !socket_.is_open()) {
    stop();
    start();
    if (try_to_send()) {
      return;
    }
  }
  fail_to_start("reaching its fork server");
}

}  // namespace cheri_jni::binary::process
