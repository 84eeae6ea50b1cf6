// Reading and writing a sandbox's descriptors.
#pragma once

#include <optional>

#include "libcheri-jni/system/core/caller.h"
#include "libcheri-jni/system/core/cancellation.h"
#include "libcheri-jni/system/io/network.h"

namespace cheri_jni::system_calls {

// Carries out one of the read, write, send and receive calls on `file`, which the first argument names.
std::int64_t serve_transfer_call(Authority& authority, Cancellation& cancellation, Caller& caller, const OpenFile& file,
                                 Word number, const CallArguments& arguments);

bool is_transfer_call(Word number);

// Repeats a call on a non-blocking descriptor until it no longer fails with EAGAIN, if `blocks`. Within a wait.
template <typename Attempt>
auto retry_when_ready(Cancellation& cancellation, int descriptor, short events, bool blocks, const Attempt& attempt) {
  while (true) {
    const auto result = attempt();
    if (result >= 0) {
      return result;
    }
    require(errno == EINTR || (errno == EAGAIN && blocks), errno);
    const auto timeout = socket_timeout(descriptor, events == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO);
    require(cancellation.wait_until_ready(descriptor, events, timeout), EAGAIN);
  }
}

}  // namespace cheri_jni::system_calls
