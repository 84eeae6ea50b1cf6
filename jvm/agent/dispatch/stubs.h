// Small functions made at run time, because the JVM tells a native function nothing about which method it stands for.
#pragma once

namespace cheri_jni::agent {

// Gives a function that jumps to `target` with `context`: see arch::StubWords. It is never freed. Throws SetupError.
void* make_stub(void* context, void (*target)());

// Once nothing can call it any more.
void free_stub(void* stub);

}  // namespace cheri_jni::agent
