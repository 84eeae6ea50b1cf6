#include "libcheri-jni/system/descriptor_share.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <climits>

#include "libcheri-jni/system/caller.h"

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

}  // namespace cheri_jni::system_calls
