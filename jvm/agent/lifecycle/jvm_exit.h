// What becomes of the sandboxes when the JVM exits.
#pragma once

namespace cheri_jni::agent {

// For the thread whose main has returned, which would end only after the exit handlers: see
// SandboxClass::end_thread_early.
void end_thread_early();

// After the shutdown hooks: finishes every instance, and returns within the longest time limit whatever they do.
void finish_all_at_exit();

// For a call that needs a new instance. Once the JVM is exiting, one would start with the library's state lost. So the
// thread stops here, as the JVM is about to stop it anyway. Throws Fault on a thread that the exit waits for.
void stop_if_exiting();

}  // namespace cheri_jni::agent
