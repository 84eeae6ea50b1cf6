// The short way into a capability sandbox, for a thread that calls one instance again and again. The thread keeps an
// Activation between calls, so one that never asks for its host runs no C++ at all.
#pragma once

#include <cstdint>
#include <optional>

#include "libcheri-jni/compartment.h"

namespace cheri_jni::capability {

// Opens this thread's lane to an instance that it has just called, and gives the lowest stack pointer with which a call
// may enter. Gives nothing if it is in a call, or the instance is of another kind.
//
// The lane is good until the thread's next Instance::call, on any instance. Calls in it must not nest, and must start
// on the thread's own stack. Host::begin is not called.
std::optional<std::uintptr_t> open_lane(Instance& instance, Host& host);

// For `cheri_jni_enter_lane`, which is in gates.S. The function must have no argument on the stack.
Word lane_address_of(EntryPoint function);

// When `cheri_jni_enter_lane` asks for it; otherwise it does no harm. Ends the call as Instance::call would, and so may
// throw Fault. Says whether the lane is still open.
bool leave_lane();

}  // namespace cheri_jni::capability
