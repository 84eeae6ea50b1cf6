// Keeps a sandbox's input and output from signalling the process that does it on its behalf.
#pragma once

#include <csignal>

namespace cheri_jni::system_calls {

// While one lives, this thread's calls fail with EPIPE, EFBIG or EIO instead of killing or stopping the process. It
// leaves errno alone.
class BlockedSignals {
 public:
  BlockedSignals();
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals();

 private:
  sigset_t previous_{};
};

}  // namespace cheri_jni::system_calls
