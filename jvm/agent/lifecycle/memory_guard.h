// Ends a sandbox before the kernel would end the container for want of memory.
//
// The JVM's heap and all sandboxes share the control group's limit, so no fixed share for each would both fit and be
// enough. One thread watches what is left instead.
#pragma once

#include "libcheri-jni/policy/policy.h"

namespace cheri_jni::agent {

// For each sandbox, before it runs. Does nothing if the policy sets `memory`, or the JVM has no limit.
void guard_memory(const Policy& policy);

}  // namespace cheri_jni::agent
