// Stopping sandbox code from outside, and surviving the signals that its instructions raise.
#pragma once

#include <cstdint>

#include "libcheri-jni/capability/threads/call_state.h"

namespace cheri_jni::capability {

// Once after Thread::prepare, and before any call; more often does no harm. Throws SetupError.
void install_signal_handlers();

// Sets `reason` in the flags, and makes every thread that is running the instance's code look at them. Those in
// the host will, at a gate. Does not wait.
void stop_threads(StopFlags& instance, std::uint32_t reason);

// Clears kScanning, and wakes those who wait for that.
void end_scanning(StopFlags& instance) noexcept;

// Safe in a signal handler.
void wait_while_scanning(StopFlags& instance) noexcept;

}  // namespace cheri_jni::capability
