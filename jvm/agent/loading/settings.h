// What the agent knows from the moment it is loaded.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "libcheri-jni/policy/configuration.h"

namespace cheri_jni::agent {

// Set in Agent_OnLoad, and constant once Java code runs.
struct Settings {
  std::shared_ptr<Configuration> configuration;  // The flag's. A class loader may have another: see instance/domain.h.
  std::function<std::string(const char*)> file;  // The path of one of the agent's own files, which may be in no folder.
};

// Like all of the agent's globals it is never destroyed: threads are still in native methods when the JVM exits.
[[clang::no_destroy]] inline Settings settings;

}  // namespace cheri_jni::agent
