#include "libcheri-jni/system/io/standard_streams.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <array>
#include <climits>
#include <mutex>

#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/blocked_signals.h"

namespace cheri_jni::system_calls {
namespace {

// So that no sandbox takes the input that another has found ready, and leaves it in a read that cannot be cancelled.
[[clang::no_destroy]] std::mutex input_mutex;

bool is_ready(int stream, short event) {
  pollfd entry{stream, event, 0};
  return poll(&entry, 1, 0) > 0;
}

bool is_input_null() {
  struct stat status{};
  checked(fstat(STDIN_FILENO, &status));
  return S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3);
}

}  // namespace

bool is_input_granted(const Authority& authority) {
  const std::vector<std::string>& granted = authority.policy().read;
  return std::ranges::find(granted, kStandardInputPath) != granted.end();
}

std::size_t read_standard_input(Authority& authority, Cancellation& cancellation, std::span<std::byte> to,
                                bool blocks) {
  if (to.empty() || is_input_null()) {
    return 0;
  }
  require(is_input_granted(authority) || authority.learn_or_deny({Request::Kind::kReadPath, kStandardInputPath}),
          EACCES);
  const BlockedSignals blocked_signals;
  return retry_when_ready(cancellation, STDIN_FILENO, POLLIN, blocks, [&]() -> ssize_t {
    if (const std::unique_lock lock(input_mutex, std::try_to_lock); lock && is_ready(STDIN_FILENO, POLLIN)) {
      return read(STDIN_FILENO, to.data(), to.size());
    }
    errno = EAGAIN;
    return -1;
  });
}

// The JVM's streams cannot be made non-blocking, so this writes only what a ready pipe takes at once.
std::size_t write_standard_stream(int stream, Cancellation& cancellation, std::span<const std::byte> from) {
  require(stream != STDIN_FILENO, EBADF);
  if (!is_ready(stream, POLLOUT)) {
    cancellation.wait_until_ready(stream, POLLOUT);
  }
  return retry_when_ready(cancellation, stream, POLLOUT, true,
                          [&] { return write(stream, from.data(), std::min<std::size_t>(from.size(), PIPE_BUF)); });
}

int sync_standard_stream(int stream) { return checked(fsync(stream)); }

void log_stream_change(std::string_view sandbox, int number) {
  constexpr std::array kNames = {"input", "output", "error"};
  if (number <= STDERR_FILENO) {
    log_unshared_change(sandbox, text("closed or redirected its standard ", kNames.at(number)));
  }
}

}  // namespace cheri_jni::system_calls
