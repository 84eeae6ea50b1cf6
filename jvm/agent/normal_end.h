// The end of a sandbox that did nothing wrong. As when a process exits, its atexit handlers and destructors run, and
// its streams are flushed.
#pragma once

#include <jni.h>

#include <chrono>

#include "jvm/agent/cell.h"

namespace cheri_jni::agent {

// How long that may take, unless the policy has a timeout.
constexpr std::chrono::seconds kTimeToEnd{10};
std::chrono::nanoseconds time_to_end(const Policy& policy);
Fault late_end(const Policy& policy);

// These log a failure, and leave a pending exception pending. The caller keeps the cell alive, and holds no lock.

// Runs JNI_OnUnload.
void announce_unloading(JNIEnv* env, Cell& cell);

// Finishes a closed cell, if it owes that and no call is in it.
void finish_if_idle(JNIEnv* env, Cell& cell);

// After the shutdown hooks: finishes every cell, and returns within the longest time limit whatever they do.
void finish_all_at_exit();
[[nodiscard]] bool is_jvm_exiting();

// For a call that needs a new cell. Once the JVM is exiting, one would start with the library's state lost. So the
// thread stops here, as the JVM is about to stop it anyway. Throws Fault on a thread that the exit waits for.
void stop_if_exiting();

}  // namespace cheri_jni::agent
