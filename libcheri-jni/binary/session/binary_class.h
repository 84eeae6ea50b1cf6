// A sandbox class of unchanged libraries, whichever engine runs them.
#pragma once

#include "libcheri-jni/binary/libraries/library_file.h"
#include "libcheri-jni/binary/session/binary_session.h"

namespace cheri_jni::binary {

// What an engine does for one class. They throw SetupError.
struct Engine {
  std::function<std::shared_ptr<BinarySession>(const SessionSetup&, Owner&)> make_session;
  std::function<void(const std::shared_ptr<const LibraryFile>&)> add_library;  // Lets the guest open one more file.
  void (*end_thread_early)();                                                  // As in SandboxClass.
};

std::unique_ptr<SandboxClass> make_binary_class(std::shared_ptr<const LibraryFile> library, const Policy& policy,
                                                Engine engine);

}  // namespace cheri_jni::binary
