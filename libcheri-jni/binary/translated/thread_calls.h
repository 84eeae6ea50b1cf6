// The system calls that concern a thread: futexes, clocks, scheduling, and the few facts that Linux keeps for it.
#pragma once

#include "libcheri-jni/binary/translated/guest_call.h"

namespace cheri_jni::binary::translated {

// Gives nothing for any other call.
std::optional<std::int64_t> serve_thread_call(const GuestCall& call);

bool waits(GuestInteger<int> futex_operation);

// The guest's runtime serves these futex calls itself.
bool inherits_priority(GuestInteger<int> futex_operation);

// As Linux does when a thread ends: marks the robust mutexes that it holds, and wakes whoever waits for its end.
void release_thread(const Window& window, const ThreadFacts& facts);

}  // namespace cheri_jni::binary::translated
