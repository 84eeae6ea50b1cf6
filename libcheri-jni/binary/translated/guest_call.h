// A system call that a translated sandbox has made. No kernel filter stands behind the code that serves it. So only the
// calls that are listed reach the kernel, with numbers that were checked, and with no pointer but those that `Window`
// gives or the host's own.
#pragma once

#include <functional>
#include <optional>

#include "libcheri-jni/binary/translated/guest_threads.h"
#include "libcheri-jni/binary/translated/window.h"
#include "libcheri-jni/system/descriptors/table_caller.h"

namespace cheri_jni::binary::translated {

// What serves one throws CallError, or gives the result or -errno.
struct GuestCall {
  Word number;
  system_calls::CallArguments arguments;
  Window& window;
  GuestThreads& threads;
  GuestThread& thread;

  // Runs `action` with the broker's checks at hand. Gives its result, or -errno after logging any refusal.
  using Action = std::function<std::int64_t(system_calls::TableCaller&)>;
  class Checks {
   public:
    virtual std::int64_t with_broker(const Action& action) = 0;
    [[nodiscard]] virtual bool has_ended() const = 0;  // The instance.

   protected:
    ~Checks() = default;
  } & checks;

  // For the kernel.
  [[nodiscard]] std::byte* place(std::size_t argument, std::size_t size) const {
    std::byte* found = window.find(arguments.pointer(argument), size);
    system_calls::require(found != nullptr, EFAULT);
    return found;
  }

  template <typename T>
  [[nodiscard]] T load(std::size_t argument) const {
    T value{};
    system_calls::require(window.read(arguments.pointer(argument), &value, sizeof value), EFAULT);
    return value;
  }

  // Unless the pointer is null. `value` has no padding that the host left unwritten.
  template <typename T>
  void store(std::size_t argument, const T& value) const {
    const GuestPointer to = arguments.pointer(argument);
    system_calls::require(to.is_null() || window.write(to, &value, sizeof value), EFAULT);
  }
};

}  // namespace cheri_jni::binary::translated
