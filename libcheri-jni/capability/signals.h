// Stopping sandbox code from outside, and surviving a truncated mapped file.
#pragma once

#include <cstdint>

#include "libcheri-jni/capability/gates.h"

namespace cheri_jni::capability {

struct Thread;

// Once before any call; more often does no harm. Takes a free real-time signal, and SIGBUS. Throws SetupError.
void install_signal_handlers();

// On the thread itself, as it attaches and detaches.
void accept_signals(Thread& thread);
void forget_signals(Thread& thread) noexcept;

// Sets `reason` in the attention word, and makes every thread that is running the instance's code look at it. Those in
// the host will, at a gate. Does not wait.
void demand_attention(Attention& instance, std::uint32_t reason);

// Clears kScanning, and wakes those who wait for that.
void end_scanning(Attention& instance) noexcept;

// Safe in a signal handler.
void wait_while_scanning(Attention& instance) noexcept;

}  // namespace cheri_jni::capability
