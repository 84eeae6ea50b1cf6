// What jdk= may name. Each profile is a file of profiles/jdk/, which the build puts into the agent.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libcheri-jni/policy/setting.h"

namespace cheri_jni {

struct JdkProfile {
  std::string name;                   // As in jdk=NAME.
  std::string library;                // Its file name.
  std::vector<std::string> confined;  // How the names start of the functions that run in the sandbox.
  bool is_also_in_jvm;                // For its other functions.

  std::vector<std::string> java_members;  // Each is followed by a space and its descriptor.
  std::vector<std::string> environment;   // The names of the JVM's variables that it gets.
};

std::span<const JdkProfile> jdk_profiles();

namespace policy {

inline constexpr std::string_view kAllOfJdk = "all";

// Throws SetupError, with the cause alone, unless jdk= takes this value.
void check_jdk_choice(const std::string& value);

// It is strict, and has the profile's grants and those of its own table. Of the rest it has all but the grants.
Policy jdk_policy(const JdkProfile& profile, const Settings& settings);

// What to tell a user whose pattern has matched no library, if it seems aimed at one of the JDK's. Otherwise nothing.
std::string advice_on_jdk_libraries(const std::string& pattern);

// The same, but only for a pattern that can hardly mean any other library.
std::string jdk_pattern_mistake(std::string_view pattern);

}  // namespace policy
}  // namespace cheri_jni
