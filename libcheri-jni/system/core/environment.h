// The environment variables of a sandbox, and the files of time zones and locales that they name.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/system/core/caller.h"

namespace cheri_jni::system_calls {

using Environment = std::map<std::string, std::string>;

// The policy's variables, and those of the JVM's that every sandbox gets.
Environment environment_of(const Policy& policy);

// Serves CHERI_JNI_VARIABLE_REQUEST, and gives nothing for any other call.
std::optional<std::int64_t> serve_variable_request(Authority& authority, GuestMemory& memory, Word number,
                                                   const CallArguments& arguments);

// Whether a canonical path is a time zone's or a locale's, where the sandbox's C library looks for those. A variable
// may name any directory, so only files of the expected kind count.
bool is_zone_or_locale_file(const Policy& policy, const std::string& path);

}  // namespace cheri_jni::system_calls
