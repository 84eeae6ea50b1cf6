// The requests that enter an instance, each from its sending to its answer, with the host calls in between.
#pragma once

#include "libcheri-jni/binary/process/session.h"

namespace cheri_jni::binary::process {

// Serves a thread that the library started, on this new one, until either ends. Does not throw.
void serve_library_thread(Session& session, Channel& channel);

}  // namespace cheri_jni::binary::process
