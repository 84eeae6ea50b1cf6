// What the agent knows from the moment it is loaded.
#pragma once

#include <memory>
#include <string>

#include "libcheri-jni/policy/configuration.h"

namespace cheri_jni::agent {

// Set in Agent_OnLoad, and constant once Java code runs.
struct Settings {
  std::shared_ptr<Configuration> configuration;  // The flag's. A class loader may have another: see instance/domain.h.
  std::string directory;                         // Where the agent's library is.
};

// Like all of the agent's globals it is never destroyed: threads are still in native methods when the JVM exits.
[[clang::no_destroy]] inline Settings settings;

}  // namespace cheri_jni::agent
