// Threads of the host's own that the JVM knows.
#pragma once

#include <jni.h>

#include <chrono>
#include <functional>

namespace cheri_jni::jdk {

// From Agent_OnLoad. A thread may first get to sleep after the JVM has died, when JVMTI makes no more monitors.
void prepare_threads();

// Makes this thread known to the JVM. Waits while that fails, as it does while the heap is full.
JNIEnv* attach_as_daemon(const char* name);

// Not a native sleep, for which HotSpot's exit would wait 300 ms.
void sleep_as_java(std::chrono::milliseconds time);

// Starts a daemon thread that takes `step` after every `pause`. A step that throws is logged.
void start_daemon(const char* name, std::chrono::milliseconds pause, std::function<void(JNIEnv*)> step);

}  // namespace cheri_jni::jdk
