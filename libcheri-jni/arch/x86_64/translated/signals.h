// Takes a thread out of translated code when it faults, or when another thread asks.
#pragma once

#include "libcheri-jni/arch/x86_64/translated/state.h"

namespace cheri_jni::translator {

// Any number of times. Throws SetupError.
void install_signal_handlers();

// Lets the calling thread receive them.
void unblock_signals();

// After setting its attention, and a heavy_fence.
void ask_for_attention(const ThreadState& thread);

}  // namespace cheri_jni::translator
