// Sandboxes by name.
#pragma once

#include <string>
#include <vector>

#include "jvm/agent/sandbox.h"

namespace cheri_jni::agent {

// The one sandbox that all annotations with this name share, in whichever class loader.
Sandbox& annotated_sandbox(const std::string& name);

// A sandbox for one load of a library. Several may have the same name, and so the same policy.
Sandbox& new_library_sandbox(const std::string& name);

std::vector<Sandbox*> all_sandboxes();  // Oldest first.
std::vector<Sandbox*> sandboxes_named(const std::string& name);

// By Sandbox::index, or null if there are not that many.
Sandbox* sandbox_at(std::size_t index);

}  // namespace cheri_jni::agent
