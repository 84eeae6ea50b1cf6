// Sandboxes by name, and the files of their classes.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "jvm/agent/sandbox.h"

namespace cheri_jni::agent {

// The one sandbox that all annotations with this name share, in whichever class loader.
Sandbox& annotated_sandbox(const std::string& name);

// A sandbox for one load of a library. Several may have the same name, and so the same policy.
Sandbox& new_library_sandbox(const std::string& name);

std::vector<Sandbox*> sandboxes_named(const std::string& name);

// NAME.sandbox, else libNAME.so, on the search path. Throws SetupError that says where it looked.
std::string find_sandbox_class(const std::string& name);

// As a capability sandbox if the file's name ends in .sandbox, else as a process sandbox. Throws SetupError.
std::unique_ptr<SandboxClass> open_sandbox_class(const std::string& path, Authority& authority);

}  // namespace cheri_jni::agent
