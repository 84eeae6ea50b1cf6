// What follows "-Xsandbox-jni:".
#pragma once

#include "libcheri-jni/policy/setting.h"

namespace cheri_jni::policy {

struct Options {
  Settings settings;
  std::vector<std::string> policy_files;  // Absolute.
  std::string learn_file;                 // Absolute, or empty.
};

// Relative paths start at `base`. Opens no file. Throws SetupError.
Options parse_options(std::string_view written, const std::string& base);

// As it must be written in an option.
std::string escape_option_value(std::string_view value);

}  // namespace cheri_jni::policy
