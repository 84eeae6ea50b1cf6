// The sandbox thread that a system call is made for, whatever its kind of sandbox.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "libcheri-jni/guest.h"
#include "libcheri-jni/system/core/call_error.h"
#include "libcheri-jni/system/core/file_opening.h"
#include "libcheri-jni/system/core/open_file.h"
#include "libcheri-jni/system/core/verified.h"

namespace cheri_jni::system_calls {

// The sandbox's number for one of its descriptors.
using GuestDescriptor = GuestInteger<int>;

// The application has had its say on one request, and did not refuse it.
class Caller;
using Approval = Verified<Request::Kind, Caller>;

// The sandbox can change its memory at any time, so all that a call needs is copied out once, and only the copy is
// checked and used. The kernel sees a sandbox's address only for data that needs no check.
class Caller {
 public:
  virtual ~Caller() = default;

  // Not for use within a wait.
  virtual GuestMemory& memory() = 0;

  // What a number names: one of the sandbox's files, or one of Java's that the policy grants. The first needs a grant
  // for all that Java has it open for. The second needs one to read, and is for calls that change nothing, not even the
  // position. They throw EBADF or EACCES.
  virtual std::shared_ptr<OpenFile> file(GuestDescriptor number) = 0;
  virtual std::shared_ptr<OpenFile> file_to_inspect(GuestDescriptor number) = 0;

  // These give the sandbox a descriptor. Of `flags`, only O_CLOEXEC and a stream's O_NONBLOCK count. Closing
  // `descriptor` must release no lock of Java's, so a stored file comes as an opening.
  virtual int install(Descriptor descriptor, int flags) = 0;
  virtual int open(const PermittedOpening& opening, int flags) = 0;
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
  Approval ask_application(Request::Kind kind, std::string_view target) {
    if (wants_requests()) {
      require(waiting([&] { return permits({kind, std::string(target)}); }),
              kind == Request::Kind::kSystemCall ? EPERM : EACCES);
    }
    return Approval(kind);
  }
  Approval ask_about_descriptor(Request::Kind kind, GuestDescriptor number) {
    return wants_requests() ? ask_application(kind, std::to_string(number.unchecked())) : Approval(kind);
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

// As Caller::load and store, for arrays, which may be empty.
template <typename T>
std::vector<T> load_array(Caller& caller, GuestPointer from, std::size_t count) {
  std::vector<T> values(count);
  if (count > 0) {
    caller.memory().read(from, std::as_writable_bytes(std::span(values)));
  }
  return values;
}

template <typename T>
void store_array(Caller& caller, GuestPointer to, const std::vector<T>& values, std::size_t count) {
  if (count > 0 && !values.empty()) {
    caller.memory().write(to, std::as_bytes(std::span(values).first(std::min(count, values.size()))));
  }
}

// A call's six words.
class CallArguments {
 public:
  explicit CallArguments(const std::array<Word, 6>& words) : words_(words) {}

  // The kernel, too, ignores the upper half of an int.
  [[nodiscard]] GuestInteger<int> integer(std::size_t index) const { return GuestInteger<int>(words_[index]); }
  [[nodiscard]] GuestInteger<off_t> offset(std::size_t index) const { return GuestInteger<off_t>(words_[index]); }
  [[nodiscard]] GuestInteger<std::size_t> size(std::size_t index) const {
    return GuestInteger<std::size_t>(words_[index]);
  }
  [[nodiscard]] GuestPointer pointer(std::size_t index) const { return GuestPointer(words_[index]); }

  // For making the arguments of another call.
  [[nodiscard]] const std::array<Word, 6>& unchecked() const { return words_; }

 private:
  std::array<Word, 6> words_;
};

// Throws EINVAL unless 0 <= value <= highest.
template <typename T>
T require_up_to(GuestInteger<T> value, std::type_identity_t<T> highest) {
  if (const auto found = value.between(0, highest)) {
    return *found;
  }
  throw CallError{EINVAL};
}

// For a call that may move fewer bytes than it was asked to.
inline std::size_t at_most(GuestInteger<std::size_t> size, std::size_t most) {
  return std::min(size.unchecked(), most);
}

// Those of the flags that are in `known`, and those that are not.
inline int known_flags(GuestInteger<int> flags, int known) { return flags.unchecked() & known; }
inline int other_flags(GuestInteger<int> flags, int known) { return flags.unchecked() & ~known; }

// Throws EINVAL unless all flags are `known`.
inline int require_flags(GuestInteger<int> flags, int known) {
  require(other_flags(flags, known) == 0, EINVAL);
  return flags.unchecked();
}

}  // namespace cheri_jni::system_calls
