#include "libcheri-jni/binary/process/file_service.h"

#include <pthread.h>
#include <sys/ioctl.h>

#include <csignal>
#include <mutex>
#include <thread>

#include "libcheri-jni/abi/region_files.h"
#include "libcheri-jni/binary/process/fork_server.h"
#include "libcheri-jni/binary/session/shown_files.h"

namespace cheri_jni::binary::process {
namespace {

// Containers refuse unshare, but allow this way to the same end. The standard streams stay, for the log.
bool keep_only_descriptor(int kept) {
  return close_range(std::max(kept, STDERR_FILENO) + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0 &&
         (kept <= STDERR_FILENO + 1 || close_range(STDERR_FILENO + 1, kept - 1, 0) == 0);
}

}  // namespace

// Closing what a guest sends can take for ever, so the thread may outlive the instance. It owns nothing that has one
// of the JVM's descriptors, which it would close in the wrong table.
class FileService::Server {
 public:
  Server(SharedRegion& region, BorrowedBuffers& buffers) : buffers_(&buffers), shown_(region) {}

  void disconnect() {
    const std::lock_guard lock(mutex_);
    buffers_ = nullptr;
  }

  void serve(int socket) {
    while (!shown_.is_full()) {
      cheri_jni_file_request request{};
      int received = -1;
      const ssize_t size = cheri_jni_receive_packet(socket, &request, sizeof request, &received, 1);
      Descriptor file(received);
      if (size != sizeof request) {
        break;
      }
      const std::int32_t error = answer(request, file);
      const int sent = file.get();
      cheri_jni_send_packet(socket, &error, sizeof error, &sent, file.is_open() ? 1 : 0);
    }
    shown_.clear();
  }

 private:
  // `file` is the one that came, and becomes the one to send.
  int answer(const cheri_jni_file_request& request, Descriptor& file) {
    const auto received = share_descriptor(std::move(file));
    const std::lock_guard lock(mutex_);
    if (buffers_ == nullptr) {
      return ESRCH;
    }
    if (request.kind != CHERI_JNI_OPEN_LOAN) {
      return shown_.answer(request, received);
    }
    file = buffers_->open_in_place(GuestPointer(request.address));
    return file.is_open() ? 0 : ENOENT;
  }

  std::mutex mutex_;
  BorrowedBuffers* buffers_;
  ShownFiles shown_;
};

FileService::FileService(SharedRegion& region, BorrowedBuffers& buffers)
    : server_(std::make_shared<Server>(region, buffers)) {
  auto [ours, theirs] = make_packet_sockets();
  socket_ = std::move(ours);
  guest_end_ = std::move(theirs);
  const std::int32_t success = 0;
  if (const int pool = region.lasting()->pool_file();
      pool >= 0 && cheri_jni_send_packet(socket_.get(), &success, sizeof success, &pool, 1) < 0) {
    fail_to_start("sending it the memory of its Java code");
  }
}

// The thread has the last copy of the socket, so it is the one to close whatever is left in there.
void FileService::start() {
  Descriptor socket = std::move(socket_);
  if (!socket.is_open()) {
    return;
  }
  std::promise<void> has_table;
  std::promise<void> has_last_copy;
  std::promise<void> finished;
  std::future<void> table = has_table.get_future();
  std::future<void> end = finished.get_future();
  try {
    std::thread([server = server_, number = socket.get(), has_table = std::move(has_table),
                 last_copy = has_last_copy.get_future(), finished = std::move(finished)]() mutable {
      pthread_setname_np(pthread_self(), "cheri-jni-files");
      sigset_t all;
      sigfillset(&all);
      sigdelset(&all, SIGBUS);  // It fills the margins of a buffer, which a guest may have truncated.
      pthread_sigmask(SIG_SETMASK, &all, nullptr);
      const bool is_apart = keep_only_descriptor(number);
      has_table.set_value();
      last_copy.wait();
      if (is_apart) {
        server->serve(number);
      }
      finished.set_value();
    }).detach();
  } catch (const std::system_error&) {
    return;
  }
  table.wait();
  socket = Descriptor();
  has_last_copy.set_value();
  finished_ = std::move(end);
}

void FileService::stop() {
  server_->disconnect();
  if (int unread = 0; socket_.is_open() && ioctl(socket_.get(), FIONREAD, &unread) == 0 && unread != 0) {
    start();
  }
  socket_ = Descriptor();
  if (finished_.valid()) {
    finished_.wait_for(std::chrono::seconds(2));
  }
}

}  // namespace cheri_jni::binary::process
