#include "libcheri-jni/system/core/jvm_descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <mutex>

#include "libcheri-jni/system/core/call_error.h"

namespace cheri_jni::system_calls {
namespace {

std::atomic<int> shares_taken = 0;

}  // namespace

DescriptorShare::~DescriptorShare() {
  if (counts_) {
    --shares_taken;
  }
}

DescriptorShare DescriptorShare::take() {
  const int limit = descriptor_limit();
  DescriptorShare share;
  share.counts_ = true;
  if (++shares_taken > limit - limit / 4) {
    refuse("take the last quarter of the descriptors that the JVM's limit on open files allows", ENFILE);
  }
  return share;
}

int descriptor_limit() {
  rlimit limit{};
  checked(getrlimit(RLIMIT_NOFILE, &limit));
  return static_cast<int>(std::min<rlim_t>(limit.rlim_cur, INT_MAX));
}

Descriptor duplicate_from(int original, int lowest) {
  return Descriptor(checked(fcntl(original, F_DUPFD_CLOEXEC, lowest)));
}

bool is_duplicate(int own, int other) {
  constexpr int kQueryDuplicate = 1027;  // F_DUPFD_QUERY, from Linux 6.10. Containers refuse kcmp.
  if (const int answer = fcntl(own, kQueryDuplicate, other); answer >= 0 || errno == EBADF) {
    return answer == 1;
  }
  struct stat first{};
  struct stat second{};
  if (fstat(own, &first) != 0 || fstat(other, &second) != 0 || first.st_dev != second.st_dev ||
      first.st_ino != second.st_ino) {
    return false;
  }
  if (S_ISSOCK(first.st_mode)) {
    return true;  // It cannot be opened twice.
  }
  // A flag that means nothing to this kind of file shows on both if they are one.
  const int mark = S_ISREG(first.st_mode) || S_ISDIR(first.st_mode) ? O_NONBLOCK : O_APPEND;
  [[clang::no_destroy]] static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const int flags = fcntl(own, F_GETFL);
  if (fcntl(other, F_GETFL) != flags || fcntl(own, F_SETFL, flags ^ mark) != 0) {
    return (flags & O_PATH) != 0 && fcntl(other, F_GETFL) == flags;
  }
  const bool has_followed = fcntl(other, F_GETFL) != flags;
  fcntl(own, F_SETFL, flags);
  return has_followed;
}

}  // namespace cheri_jni::system_calls
