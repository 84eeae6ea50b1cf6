// Changes which function a shared library calls for one of its imports.
#pragma once

#include <string_view>

namespace cheri_jni::agent {

// `library` is from dlopen. Throws SetupError unless it imports `symbol` and the change is made.
void redirect_import(void* library, std::string_view symbol, void* replacement);

}  // namespace cheri_jni::agent
