// What process sandboxes must leave to the JVM, of the things that the kernel counts for them all together.
#pragma once

#include <sys/types.h>

namespace cheri_jni::confinement {

// The kernel counts descriptors in transit over sockets by user, and refuses a sender whose own limit on open files
// the sum has passed. Each new instance sends one, so a process gets a lower limit before it has a socket that could
// carry any. Throws CallError.
void leave_descriptor_reserve(pid_t process);

}  // namespace cheri_jni::confinement
