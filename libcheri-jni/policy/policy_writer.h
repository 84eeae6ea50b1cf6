// Writing settings as TOML.
#pragma once

#include "libcheri-jni/policy/setting.h"

namespace cheri_jni::policy {

// Whether TOML can hold this as a string that is safe to show.
bool is_plain_text(std::string_view value);

// "[defaults]" or "[sandbox.NAME]".
std::string table_header(const std::string& sandbox);

// As `key = ["value"]`. The settings have one key, and paths under `base` are written relative to it.
std::string key_line(const Settings& settings, const std::string& base);

// A policy file's text with these settings added. Its comments and layout stay as they are. It may be empty.
// Throws SetupError if it is not a policy.
std::string add_to_policy(const std::string& contents, const Settings& additions, const std::string& name,
                          const std::string& base);

}  // namespace cheri_jni::policy
