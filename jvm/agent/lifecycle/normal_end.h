// The end of an instance that did nothing wrong. As when a process exits, its atexit handlers and destructors run, and
// its streams are flushed. This is called finishing it.
#pragma once

#include <jni.h>

#include <atomic>

#include "jvm/agent/instance/call_records.h"
#include "jvm/agent/instance/sandbox_instance.h"

namespace cheri_jni::agent {

// Set once the JVM's exit has begun to finish instances.
inline std::atomic<bool> is_finishing_at_exit;

// As the last part of a call that has entered `instance`. Throws Fault.
void finish_in_call(JNIEnv* env, CurrentCall& call, SandboxInstance& instance);

// These make a call of their own, log its failure, and leave a pending exception pending. The caller keeps the instance
// alive, and holds no lock.
void run_jni_on_unload(JNIEnv* env, SandboxInstance& instance);
void finish(JNIEnv* env, SandboxInstance& instance);
void finish_if_idle(JNIEnv* env, SandboxInstance& instance);  // For a closed one. Does nothing while it is in use.

// Gives the library's non-daemon threads some time, during which the instance is not idle.
void allow_for_threads(SandboxInstance& instance);

}  // namespace cheri_jni::agent
