#include "libcheri-jni/binary/process/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <csignal>

#include "libcheri-jni/fault.h"

namespace cheri_jni::binary::process {

Child::Child(ForkServer& server, Confinement& confinement, Approver& approver, const cheri_jni_fork_request& order,
             Descriptor memory, int library) {
  std::array<int, 2> pipe{};
  if (pipe2(pipe.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    fail_to_start("making a pipe");
  }
  events_ = Descriptor(pipe[0]);
  {
    const Descriptor their_events(pipe[1]);
    auto [ours, theirs] = make_packet_sockets();
    socket_ = std::move(ours);
    server.order(order, std::array{memory.get(), their_events.get(), library, theirs.get()});
  }
  cheri_jni_status news{};
  int received = -1;
  const ssize_t size = cheri_jni_receive_packet(socket_.get(), &news, sizeof news, &received, 1);
  Descriptor listener(received);
  if (size == sizeof news && news.kind == CHERI_JNI_NOT_STARTED) {
    errno = news.number;
    fail_to_start(news.text);
  }
  if (size != sizeof news || news.kind != CHERI_JNI_STARTED || !listener.is_open()) {
    throw ResourceShortage("cannot start a process sandbox: its process was killed, or there are too many open files");
  }
  memory_path_ = news.text;
  supervisor_ = confinement.supervise(news.number, std::move(listener), approver);
}

Child::~Child() { shutdown(socket_.get(), SHUT_RDWR); }

std::uint64_t Child::bytes_in_use() const {
  struct stat status{};
  return stat(memory_path_.c_str(), &status) == 0 ? static_cast<std::uint64_t>(status.st_blocks) * 512 : 0;
}

void Child::command(cheri_jni_command command) const {
  const auto byte = static_cast<std::uint8_t>(command);
  send(socket_.get(), &byte, sizeof byte, MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::variant<std::uint32_t, cheri_jni_status> Child::await_event() {
  for (;;) {
    std::array<pollfd, 2> sources{{{socket_.get(), POLLIN, 0}, {events_.get(), POLLIN, 0}}};
    poll(sources.data(), sources.size(), -1);
    if (sources[0].revents != 0) {
      cheri_jni_status news{};
      // No news means that the fork server was killed, which its instances do not survive.
      const bool has_news = cheri_jni_receive_packet(socket_.get(), &news, sizeof news, nullptr, 0) == sizeof news;
      return has_news ? news : cheri_jni_status{CHERI_JNI_KILLED, SIGKILL, {}};
    }
    std::uint32_t word = 0;
    const ssize_t size = sources[1].revents != 0 ? read(events_.get(), &word, sizeof word) : -1;
    if (size > 0) {
      return word;
    }
    if (size == 0) {
      events_ = Descriptor();
    }
  }
}

}  // namespace cheri_jni::binary::process
