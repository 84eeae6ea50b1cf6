// The C++ side of native_entry.S.
#pragma once

#include <cstddef>

namespace cheri_jni::arch {

// A stub is a copy of cheri_jni_stub_template. It finds these words kStubPageSize bytes after itself, and jumps to the
// target with the context in a register that carries no argument.
struct StubWords {
  void* context;
  void (*target)();
};
inline constexpr std::size_t kStubSize = sizeof(StubWords);
inline constexpr std::size_t kStubPageSize = 4096;

extern "C" {

extern const std::byte cheri_jni_stub_template[kStubSize];

// Targets for stubs, and not C functions. They call the agent's cheri_jni_dispatch, unless the fast path is open. The
// second is for Object scope, and asks the agent's cheri_jni_is_last_object whether it is open to the receiver.
void cheri_jni_native_entry();
void cheri_jni_object_entry();
}

}  // namespace cheri_jni::arch
