// Turns what is known of a death or a bad access into a Fault. What the sandbox says only ever chooses the wording.
#pragma once

#include <vector>

#include "libcheri-jni/binary/loans/loans.h"
#include "libcheri-jni/policy/policy.h"

namespace cheri_jni::binary {

// What the host knows of it.
struct Death {
  enum Kind : std::uint8_t { kExited, kKilled, kKilledForMemory, kKilledForThreads } kind;
  int number;  // The status, the signal, or how many threads it may have.
};

Fault explain_death(const Death& status, SharedRegion& region, Loans& loans, const Limits& limits);

// For an access that the sandbox may not make. Gives `otherwise` as the reason if it knows no better one.
Fault explain_access(GuestPointer pointer, bool is_write, const SharedRegion& region, Loans& loans, Reason otherwise);

// Whether it is one of the above, with kOutOfBounds as `otherwise`.
bool is_bad_access(const Fault& fault);

// Also empties the trace.
std::vector<NativeFrame> take_frames(Shared<cheri_jni_trace> trace);

}  // namespace cheri_jni::binary
