// The options that have HotSpot write an archive of classes. It refuses most of them if it has an agent.
#pragma once

#include <string>

#include "jvm/launcher/option_syntax.h"

namespace cheri_jni::launcher {

// Whether the JVM is to write an archive of its own classes while it runs.
bool archives_classes(const std::string& option);

struct Replacement {
  Words removed;
  Words added;  // To go first.
};

// What makes `options`, among which is our flag, give an archive that a JVM with the flag can use. Throws SetupError.
Replacement archiving_with_agent(const Words& options);

}  // namespace cheri_jni::launcher
