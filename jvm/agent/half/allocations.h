// Serves a Java half's native memory from its pool. Unsafe, direct buffers and arenas all end in one native method of
// the JDK's, however they are called, so the stack at that point tells whose memory it is.
#pragma once

namespace cheri_jni::agent {

// Until this is called, no allocation pays for a look at the stack.
void direct_allocations();

}  // namespace cheri_jni::agent
