// The files of time zones and locales that a sandbox's environment variables name.
#pragma once

#include <string>

#include "libcheri-jni/policy/policy.h"

namespace cheri_jni::system_calls {

// Whether a canonical path is a time zone's or a locale's, where the sandbox's C library looks for those. A variable
// may name any directory, so only files of the expected kind count.
bool is_zone_or_locale_file(const Policy& policy, const std::string& path);

}  // namespace cheri_jni::system_calls
