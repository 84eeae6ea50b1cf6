// How a system call fails, and what the log says about it.
#pragma once

#include <cerrno>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace cheri_jni::system_calls {

// Thrown to make the call fail with an errno value.
struct CallError {
  int number;

  // What the sandbox may not do, if only the sandbox makes the call fail, and no grant would help.
  std::string refused = {};  // NOLINT(readability-redundant-member-init): lets CallError{number} leave it out.
};

// Passes on the result of one of the host's own calls, or throws its errno.
template <typename Result>
Result checked(Result result) {
  if (result < 0) {
    throw CallError{errno};
  }
  return result;
}

inline void require(bool condition, int error_number) {
  if (!condition) {
    throw CallError{error_number};
  }
}

// Fails a call that could have worked outside the sandbox. The log will say that it "may not `action`".
[[noreturn]] inline void refuse(std::string action, int error_number = EACCES) {
  throw CallError{error_number, std::move(action)};
}

// Logs the error if it is a refusal, and gives the call's result.
std::int64_t report_failure(std::string_view sandbox, const CallError& error);

// Logs a sentence that starts with the sandbox's name, once however many instances repeat it.
void log_once(std::string_view sandbox, std::string_view rest);

// For a change that on plain JNI would also affect Java. Logs once that it does not.
void log_unshared_change(std::string_view sandbox, std::string_view change);

// For `cheri-jni run`, where there is no Java to affect. Call it before any sandbox runs.
void stop_logging_unshared_changes();

}  // namespace cheri_jni::system_calls
