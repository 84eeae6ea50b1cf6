#include "libcheri-jni/binary/process/file_service.h"

#include <pthread.h>
#include <sys/ioctl.h>

#include <csignal>
#include <mutex>
#include <thread>

#include "libcheri-jni/abi/region_files.h"
#include "libcheri-jni/binary/process/fork_server.h"

namespace cheri_jni::binary::process {
namespace {

// More than the view takes, so only a guest that cuts up what it has lost gets here.
constexpr std::size_t kMostShownFiles = 4096;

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
  Server(SharedRegion& region, BorrowedBuffers& buffers) : region_(&region), buffers_(&buffers) {}

  void disconnect() {
    const std::lock_guard lock(mutex_);
    region_ = nullptr;
  }

  void serve(int socket) {
    while (shown_.size() < kMostShownFiles) {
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
    shown_ = {};
  }

 private:
  struct ShownFile {
    std::shared_ptr<Descriptor> file;
    Word displacement;  // The offset in the file, less the address.

    bool operator==(const ShownFile&) const = default;
  };

  // The view checks every range. `file` is the one that came, and becomes the one to send.
  int answer(const cheri_jni_file_request& request, Descriptor& file) {
    const auto received = std::make_shared<Descriptor>(std::move(file));
    const std::lock_guard lock(mutex_);
    if (region_ == nullptr) {
      return ESRCH;
    }
    const Range pages{request.address, request.address + request.size};
    switch (request.kind) {
      case CHERI_JNI_SHOW_FILE:
        return show(pages, received, request.source, request.writes_to_file != 0);
      case CHERI_JNI_SHOW_AGAIN:
        return show_again(pages, {request.source, request.source + request.source_size}, request.writes_to_file != 0);
      case CHERI_JNI_RESTORE: {
        const int error = region_->java_view().restore(pages);
        if (error == 0) {
          shown_.erase(pages);
        }
        return error;
      }
      case CHERI_JNI_EXPOSURE_CHANGED:
        region_->lasting()->forget_exposure(region_->heap());
        return 0;
      case CHERI_JNI_OPEN_LOAN:
        file = buffers_->open_in_place(GuestPointer(request.address));
        return file.is_open() ? 0 : ENOENT;
      default:
        return EINVAL;
    }
  }

  int show(Range pages, const std::shared_ptr<Descriptor>& file, Word offset, bool writes_to_file) {
    const int error = region_->java_view().show_file(pages, file->get(), offset, writes_to_file);
    if (error == 0) {
      shown_.assign(pages, {file, offset - pages.begin});
    }
    return error;
  }

  // The last of the source's files takes up any growth.
  int show_again(Range pages, Range source, bool writes_to_file) {
    const auto found = shown_.overlapping(source);
    int error = found.empty() ? EINVAL : 0;
    for (const auto& [range, shown] : std::vector(found.begin(), found.end())) {
      const Range part = range.within(source);
      const Word begin = pages.begin + (part.begin - source.begin);
      const Word end = part.end == source.end ? pages.end : begin + part.size();
      error = error != 0 ? error : show({begin, end}, shown.file, part.begin + shown.displacement, writes_to_file);
    }
    return error;
  }

  std::mutex mutex_;
  SharedRegion* region_;
  BorrowedBuffers* const buffers_;
  RangeMap<ShownFile> shown_;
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
