#include "libcheri-jni/system/core/jvm_descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <climits>

#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/call_error.h"

namespace cheri_jni::system_calls {
namespace {

std::atomic<int> shares_taken = 0;

// The placeholder is a link itself, so it cannot be opened again through procfs either.
constexpr int kPlaceholderFlags = O_PATH | O_NOFOLLOW;

bool is_placeholder(int number) {
  struct stat status{};
  return fcntl(number, F_GETFL) == kPlaceholderFlags && fstat(number, &status) == 0 && S_ISLNK(status.st_mode);
}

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

// Java may have been given the number, closed it, and opened a file of its own there.
ReservedNumber::~ReservedNumber() {
  if (number_ >= 0 && is_placeholder(number_)) {
    close(number_);
  }
}

ReservedNumber ReservedNumber::first_from(int lowest) {
  ReservedNumber reserved;
  reserved.share_ = DescriptorShare::take();
  Descriptor placeholder(open("/proc/self", kPlaceholderFlags | O_CLOEXEC));
  reserved.number_ =
      placeholder.get() >= lowest ? placeholder.release() : fcntl(placeholder.get(), F_DUPFD_CLOEXEC, lowest);
  // However much of the rest Java holds, a sandbox cannot take its last descriptors.
  if (const int limit = descriptor_limit(); reserved.number_ < 0 || reserved.number_ >= limit - limit / 8) {
    refuse("have a descriptor in the last eighth of the JVM's limit on open files", EMFILE);
  }
  return reserved;
}

ReservedNumber ReservedNumber::exactly(int number) {
  require(number >= 0 && number < descriptor_limit(), EBADF);
  if (fcntl(number, F_GETFD) < 0) {
    if (ReservedNumber reserved = first_from(number); reserved.get() == number) {
      return reserved;
    }
  }
  fail_for_unheld_number(number);
}

// One wording for all numbers, as a loop that closes every descriptor would otherwise use up the log's budget.
void fail_for_unheld_number(int number) {
  if (number > STDERR_FILENO && fcntl(number, F_GETFD) >= 0) {
    refuse("use a descriptor that belongs to the JVM or to another sandbox", EBADF);
  }
  throw CallError{EBADF};
}

}  // namespace cheri_jni::system_calls
