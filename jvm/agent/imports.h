// Changes which function a shared library calls for one of its imports.
#pragma once

#include <string_view>

namespace cheri_jni::agent {

// `library` is from dlopen. False if it does not import `symbol`. Throws SetupError.
bool redirect_import(void* library, std::string_view symbol, void* replacement);

}  // namespace cheri_jni::agent
