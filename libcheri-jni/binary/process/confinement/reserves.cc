#include "libcheri-jni/binary/process/confinement/reserves.h"

#include <sys/resource.h>

#include <algorithm>

#include "libcheri-jni/system/core/call_error.h"
#include "libcheri-jni/system/core/jvm_descriptors.h"

namespace cheri_jni::confinement {

// The hard limit too, as the filter lets a sandbox raise its soft one.
void leave_descriptor_reserve(pid_t process) {
  constexpr rlim_t kTwoMessages = 512;  // A sender just within its limit can still add 253.
  const auto own = static_cast<rlim_t>(system_calls::descriptor_limit());
  const rlim_t most = own - std::max(own / 8, std::min(own / 2, kTwoMessages));
  rlimit limit{};
  system_calls::checked(prlimit(process, RLIMIT_NOFILE, nullptr, &limit));
  limit = {std::min(limit.rlim_cur, most), std::min(limit.rlim_max, most)};
  system_calls::checked(prlimit(process, RLIMIT_NOFILE, &limit, nullptr));
}

}  // namespace cheri_jni::confinement
