// The way in to capability sandboxes.
#pragma once

#include <memory>
#include <string>

#include "libcheri-jni/compartment.h"
#include "libcheri-jni/policy/authority.h"

namespace cheri_jni::capability {

// Loads a .sandbox file, or throws SetupError. `authority` outlives the class.
std::unique_ptr<SandboxClass> load(const std::string& path, Authority& authority);

}  // namespace cheri_jni::capability
