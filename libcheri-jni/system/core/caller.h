// The sandbox thread that a system call is made for, whatever its kind of sandbox.
#pragma once

#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "libcheri-jni/guest.h"
#include "libcheri-jni/system/core/file_opening.h"
#include "libcheri-jni/system/core/open_file.h"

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

// The sandbox can change its memory at any time, so all that a call needs is copied out once, and only the copy is
// checked and used. The kernel never sees a sandbox's address.
class Caller {
 public:
  virtual ~Caller() = default;

  // Not for use within a wait.
  virtual GuestMemory& memory() = 0;

  // What the sandbox's descriptor names. The first may be good for metadata only. They throw EBADF.
  virtual std::shared_ptr<OpenFile> file(int number) = 0;
  virtual std::shared_ptr<OpenFile> socket(int number) = 0;

  // Which of the JVM's standard streams the descriptor stands for, if any. Throws EBADF.
  virtual std::optional<int> stream(int number) = 0;

  // These give the sandbox a descriptor. `flags` are the ones that it asked for, and the file has O_NONBLOCK. Closing
  // `descriptor` must release no lock of Java's, so a stored file comes as an opening.
  virtual int install(Descriptor descriptor, int flags) = 0;
  virtual int open(const FileOpening& opening, int flags) = 0;
  virtual int open_stream(int stream, int flags) = 0;

  // As in Host.
  virtual void before_wait() = 0;
  virtual void after_wait() = 0;
  [[nodiscard]] virtual bool wants_requests() = 0;
  [[nodiscard]] virtual bool permits(const Request& request) = 0;

  // Runs what may block.
  template <typename Action>
  auto waiting(const Action& action) {
    before_wait();
    auto result = [&] {
      try {
        return action();
      } catch (...) {
        after_wait();
        throw;
      }
    }();
    after_wait();
    return result;
  }

  // Lets the application veto what the policy allows.
  void ask_application(Request::Kind kind, std::string_view target) {
    if (wants_requests()) {
      require(waiting([&] { return permits({kind, std::string(target)}); }),
              kind == Request::Kind::kSystemCall ? EPERM : EACCES);
    }
  }

  template <typename T>
    requires std::is_trivially_copyable_v<T>
  T load(GuestPointer from) {
    T value{};
    memory().read(from, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  // `value` must have no padding that the host left unwritten.
  template <typename T>
    requires std::is_trivially_copyable_v<T>
  void store(GuestPointer to, const T& value) {
    memory().write(to, std::as_bytes(std::span(&value, 1)));
  }
};

// A call's six words.
class CallArguments {
 public:
  explicit CallArguments(const std::array<Word, 6>& words) : words_(words) {}

  // The kernel, too, ignores the upper half of an int.
  [[nodiscard]] int integer(std::size_t index) const { return static_cast<int>(words_[index]); }
  [[nodiscard]] std::int64_t offset(std::size_t index) const { return static_cast<std::int64_t>(words_[index]); }
  [[nodiscard]] std::size_t size(std::size_t index) const { return words_[index]; }
  [[nodiscard]] GuestPointer pointer(std::size_t index) const { return GuestPointer(words_[index]); }

 private:
  std::array<Word, 6> words_;
};

}  // namespace cheri_jni::system_calls
