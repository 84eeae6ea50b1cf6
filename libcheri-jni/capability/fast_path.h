// The fast path into a capability sandbox, for a thread that calls one instance again and again. The thread keeps an
// Activation between calls, so one that never asks for its host runs no C++ at all.
#pragma once

#include <cstdint>
#include <optional>

#include "libcheri-jni/compartment.h"

namespace cheri_jni::capability {

// Opens this thread's fast path to an instance that it has just called, and gives the lowest stack pointer with which a
// call may enter. Gives nothing if it is in a call, or the instance is of another kind.
//
// The thread's next outermost Instance::call, on any instance, closes the fast path and sets `is_open` to zero. So that
// word must never be freed. Calls on the fast path must not nest, and must start on the thread's own stack. Host::begin
// is not called.
std::optional<std::uintptr_t> open_fast_path(Instance& instance, Host& host, std::uint64_t& is_open);

// For `cheri_jni_enter_fast_path`, which is in gates.S. The function must have no argument on the stack.
Word fast_path_address_of(EntryPoint function);

// When `cheri_jni_enter_fast_path` asks for it; otherwise it does no harm. Ends the call as Instance::call would, and
// so may throw Fault. Says whether the fast path is still open.
bool leave_fast_path();

}  // namespace cheri_jni::capability
