// The one SIGBUS handler. Touching a mapped file that has been truncated raises that signal, and must not end the JVM.
// A SIGBUS that no function below claims goes to the handler that was there before, which is the JVM's.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstddef>
#include <functional>
#include <span>

namespace cheri_jni {

// Runs `access`, and says whether it finished: SIGBUS at an address in `range` abandons it. So it must hold nothing
// that needs a destructor.
[[nodiscard]] bool survives_bus_error(std::span<const std::byte> range, const std::function<void()>& access);

// For code that cannot pay for that on each access. The handler calls `recover` with real-time signals blocked, and it
// says whether it has changed the context so that the thread can go on. There is one such function in the process.
void set_bus_error_recovery(bool (*recover)(ucontext_t& context));

// The same, for a function that repairs the mapping instead. It is asked last.
void set_mapping_recovery(bool (*recover)(siginfo_t& details, ucontext_t& context));

}  // namespace cheri_jni
