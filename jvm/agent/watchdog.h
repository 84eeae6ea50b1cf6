// Ends calls that pass their time limit. It samples them, so that no call has to read a clock.
#pragma once

#include <chrono>

#include "libcheri-jni/fault.h"

namespace cheri_jni::agent {

// Makes sure that the watchdog runs, and looks often enough for this limit. Zero is no limit.
void enforce_timeout(std::chrono::nanoseconds timeout);

// All of an instance's calls are terminated when one is late. This is what the late one reports.
Fault as_timeout(const Fault& termination, std::chrono::nanoseconds timeout);

}  // namespace cheri_jni::agent
