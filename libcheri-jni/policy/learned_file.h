// The file that learn= names.
#pragma once

#include <functional>

#include "libcheri-jni/policy/setting.h"

namespace cheri_jni::policy {

// Throws SetupError if the file could not be written at exit, or exists and is not a policy.
void check_learned_file(const std::string& path);

// Adds to the file, or makes it. `additions` is given what the file holds now. Any number of JVMs may do this at once,
// and readers see the old file or the new. Throws SetupError.
void update_learned_file(const std::string& path, const std::function<Settings(const Settings&)>& additions);

}  // namespace cheri_jni::policy
