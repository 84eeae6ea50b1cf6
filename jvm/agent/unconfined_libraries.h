// A library that no pattern matches runs in the JVM. This keeps it from bringing in one that a pattern does match.
#pragma once

#include <functional>
#include <string>

namespace cheri_jni::agent {

// Gives the handle from `load`, which may be null. Throws SetupError instead if the library depends on a matched one,
// however indirectly. From then on, dlopen fails for a matched one, in this library and in those that came with it.
void* load_unconfined(const std::string& path, const std::function<void*()>& load);

}  // namespace cheri_jni::agent
