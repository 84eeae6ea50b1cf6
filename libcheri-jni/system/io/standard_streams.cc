#include "libcheri-jni/system/io/standard_streams.h"

#include <poll.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <array>

#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/call_error.h"

namespace cheri_jni::system_calls {

int descriptor_to_read(Authority& authority, const OpenFile& file) {
  if (!file.is_standard_stream()) {
    return file.get();
  }
  require(file.stream() == STDIN_FILENO, EBADF);
  const struct stat status = file.status();
  const std::vector<std::string>& granted = authority.policy().read;
  require((S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3)) ||
              std::ranges::find(granted, kStandardInputPath) != granted.end() ||
              authority.learn_or_deny({Request::Kind::kReadPath, kStandardInputPath}),
          EACCES);
  pollfd input{STDIN_FILENO, POLLIN, 0};
  require(file.stream_blocks() || poll(&input, 1, 0) > 0, EAGAIN);
  return STDIN_FILENO;
}

int descriptor_to_write(const OpenFile& file) {
  require(file.stream() != STDIN_FILENO, EBADF);
  return file.underlying();
}

void log_stream_change(std::string_view sandbox, int number) {
  constexpr std::array kNames = {"input", "output", "error"};
  if (number <= STDERR_FILENO) {
    log_unshared_change(sandbox, text("closed or redirected its standard ", kNames.at(number)));
  }
}

}  // namespace cheri_jni::system_calls
