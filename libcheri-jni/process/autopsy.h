// Turns what is known of a death or a bad access into a Fault. What the sandbox says only ever chooses the wording.
#pragma once

#include <vector>

#include "libcheri-jni/policy/policy.h"
#include "libcheri-jni/process/loans.h"
#include "libcheri-jni/process/warden/protocol.h"

namespace cheri_jni::process {

Fault explain_death(const cheri_jni_news& news, Window& window, Loans& loans, const Limits& limits);

// For an access that the sandbox may not make. Gives `otherwise` as the reason if it knows no better one.
Fault explain_access(Word address, bool is_write, const Window& window, Loans& loans, Reason otherwise);

// Also empties the trace.
std::vector<NativeFrame> take_frames(cheri_jni_trace& trace);

}  // namespace cheri_jni::process
