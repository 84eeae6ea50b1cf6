#include "libcheri-jni/support/c_library.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>

#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni {
namespace {

template <typename Function>
void look_up(Function*& function, const char* name) {
  void* library = dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD);
  function = library == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(library, name));
  if (function == nullptr) {
    throw SetupError(text("sandboxes need ", name, " from ", LIBC_SO));
  }
}

}  // namespace

const CLibrary& CLibrary::get() {
  static const CLibrary functions = [] {
    CLibrary found{};
    look_up(found.move_memory, "memmove");
    look_up(found.set_memory, "memset");
    look_up(found.compare_memory, "memcmp");
    look_up(found.find_byte, "memchr");
    look_up(found.set_signal_action, "sigaction");
    return found;
  }();
  return functions;
}

}  // namespace cheri_jni
