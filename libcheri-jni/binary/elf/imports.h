// Changes which function a shared library calls for one of its imports.
#pragma once

#include <string_view>

namespace cheri_jni::elf {

// `library` is from dlopen. False if it does not import `symbol`. Throws SetupError.
bool redirect_import(void* library, std::string_view symbol, void* replacement);

// Whatever looks `function` up from now on, by an import or by dlsym, gets `replacement`. Throws SetupError.
void redirect_export(void* function, void* replacement);

}  // namespace cheri_jni::elf
