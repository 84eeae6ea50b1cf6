// The environment variables of a sandbox.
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

}  // namespace cheri_jni::system_calls
