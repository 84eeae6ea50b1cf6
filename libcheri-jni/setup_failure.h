// Saying why a process sandbox cannot start.
#pragma once

#include <cerrno>
#include <string_view>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni {

inline bool is_shortage(int error) {
  return error == EMFILE || error == ENFILE || error == ETOOMANYREFS || error == EAGAIN || error == ENOMEM;
}

// For a system call that has just set errno. Throws ResourceShortage if that is what it says, and else SetupError, with
// `advice` at the end.
[[noreturn]] inline void fail_setup(std::string_view what, std::string_view advice = "") {
  const int error = errno;
  const std::string message = text(what, ": ", error_text(error));
  if (is_shortage(error)) {
    throw ResourceShortage(message);
  }
  throw SetupError(text(message, advice));
}

}  // namespace cheri_jni
