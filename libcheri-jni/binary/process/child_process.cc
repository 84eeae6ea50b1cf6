#include "libcheri-jni/binary/process/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <chrono>
#include <csignal>
#include <ctime>

#include "libcheri-jni/setup_failure.h"

namespace cheri_jni::binary::process {
namespace {

// The JVM never signals the process itself. The fork server does, which alone knows that the ID is still the right one.
class ForkedProcess final : public ChildProcess {
 public:
  ForkedProcess(std::shared_ptr<ProcessFactory> factory, SharedRegion& region, const Descriptor& files,
                Approver& approver)
      : factory_(std::move(factory)) {
    request_fork(region, files);
    cheri_jni_status status{};
    int received = -1;
    const ssize_t size = cheri_jni_receive_packet(socket_.get(), &status, sizeof status, &received, 1);
    Descriptor listener(received);
    if (size == sizeof status && status.kind == CHERI_JNI_NOT_STARTED) {
      errno = status.number;
      fail_setup(text("cannot start a process sandbox: ", status.text), confinement::kOtherIsolation);
    }
    if (size != sizeof status || status.kind != CHERI_JNI_STARTED || !listener.is_open()) {
      throw ResourceShortage(
          "cannot start a process sandbox: its process was killed, or there are too many open files");
    }
    memory_path_ = status.text;
    process_ = status.number;
    supervisor_ = factory_->confinement->supervise(status.number, std::move(listener), approver);
  }

  ~ForkedProcess() override { shutdown(socket_.get(), SHUT_RDWR); }

  [[nodiscard]] std::uint64_t bytes_in_use() const override {
    struct stat status{};
    return stat(memory_path_.c_str(), &status) == 0 ? static_cast<std::uint64_t>(status.st_blocks) * 512 : 0;
  }

  // The fork server does not reap the process while the socket is open.
  [[nodiscard]] std::uint64_t processor_nanoseconds() const override {
    clockid_t clock{};
    timespec used{};
    const bool is_known = clock_getcpuclockid(process_, &clock) == 0 && clock_gettime(clock, &used) == 0;
    return is_known ? std::chrono::nanoseconds(std::chrono::seconds(used.tv_sec)).count() + used.tv_nsec : 0;
  }

  void command(cheri_jni_command command) override {
    const auto byte = static_cast<std::uint8_t>(command);
    send(socket_.get(), &byte, sizeof byte, MSG_NOSIGNAL | MSG_DONTWAIT);
  }

  std::variant<Event, cheri_jni_status> await_event() override {
    for (;;) {
      std::array<pollfd, 2> sources{{{socket_.get(), POLLIN, 0}, {events_.get(), POLLIN, 0}}};
      poll(sources.data(), sources.size(), -1);
      if (sources[0].revents != 0) {
        cheri_jni_status status{};
        // No report means that the fork server was killed, which its instances do not survive.
        const ssize_t size = cheri_jni_receive_packet(socket_.get(), &status, sizeof status, nullptr, 0);
        return size == sizeof status ? status : cheri_jni_status{CHERI_JNI_KILLED, SIGKILL, {}};
      }
      std::uint32_t word = 0;
      const ssize_t size = sources[1].revents != 0 ? read(events_.get(), &word, sizeof word) : -1;
      if (size > 0) {
        return Event(word);
      }
      if (size == 0) {
        events_ = Descriptor();
      }
    }
  }

  void clean_up() override {
    supervisor_.reset();
    factory_.reset();
  }

 private:
  void request_fork(SharedRegion& region, const Descriptor& files) {
    const Descriptor memory = region.take_file();
    std::array<int, 2> pipe{};
    if (pipe2(pipe.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
      fail_to_start("making a pipe");
    }
    events_ = Descriptor(pipe[0]);
    const Descriptor their_events(pipe[1]);
    auto [ours, theirs] = make_packet_sockets();
    socket_ = std::move(ours);
    factory_->server->send({region.layout(), factory_->limits.memory, factory_->confinement->plan()},
                           std::array{memory.get(), their_events.get(), factory_->libraries.first().descriptor(),
                                      files.get(), theirs.get()});
  }

  std::shared_ptr<ProcessFactory> factory_;  // The supervisor uses its confinement and its library.
  pid_t process_ = 0;
  Descriptor socket_;
  Descriptor events_;
  std::string memory_path_;  // Through the fork server's descriptor, so that the JVM need not keep one.
  std::unique_ptr<Supervisor> supervisor_;
};

}  // namespace

ProcessFactory::ProcessFactory(std::shared_ptr<const LibraryFile> library, const std::string& server_program,
                               Authority& authority)
    : limits(authority.policy().limits),
      confinement(Confinement::create(authority)),
      server(ForkServer::share(server_program, authority, *confinement)),
      libraries(std::move(library)) {
  confinement->add_library(libraries.first().path(), libraries.first().descriptor());
}

std::unique_ptr<ChildProcess> ProcessFactory::start(SharedRegion& region, Descriptor files, Approver& approver) {
  return std::make_unique<ForkedProcess>(shared_from_this(), region, files, approver);
}

}  // namespace cheri_jni::binary::process
