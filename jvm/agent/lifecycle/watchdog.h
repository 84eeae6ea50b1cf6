// Time limits. A thread samples the calls in progress and ends those that are late, so that no call has to read a
// clock.
#pragma once

#include <chrono>

#include "jvm/agent/instance/sandbox_instance.h"

namespace cheri_jni::agent {

// Makes sure that the watchdog runs, and looks often enough for this limit. Zero is no limit.
void enforce_timeout(std::chrono::nanoseconds timeout);

// How long JNI_OnUnload or exit handlers may take, and the fault for those that take longer.
std::chrono::nanoseconds time_to_end(const Policy& policy);
Fault late_end(const Policy& policy);

// All of an instance's calls are terminated when one is late. This is what the late one throws.
Fault late_call(SandboxInstance& instance);

}  // namespace cheri_jni::agent
