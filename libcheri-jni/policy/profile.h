// What is known of popular libraries. Each profile is a file of profiles/, which the build puts into the agent.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libcheri-jni/policy/setting.h"

namespace cheri_jni {

// docs/libraries.md describes each key.
struct Profile {
  std::string name;
  std::string group;  // The name of its sandbox. The same as `name`, unless it shares another profile's.

  // A library that exports one of these symbols, or holds one of these C strings, is this one.
  std::vector<std::string> exports;
  std::vector<std::string> strings;

  std::vector<std::string> packages;      // Its Java half, as "com/example/". Each includes those below it.
  std::vector<std::string> initializers;  // Native methods, as "com.example.Codec.init", perhaps with ":N" after it.
  std::vector<std::string> finalizers;    // Those that free what one of them gave.
  std::vector<std::string> caches;        // Static maps that hold pointers, as "com.example.Codec.known".
  std::vector<std::string> properties;    // Java's, as "NAME=VALUE".

  // Any file can imitate a library, so these are only what any sandbox could safely be given.
  policy::Settings grants;
};

// Throws SetupError, also for a grant that a profile may not hold.
Profile parse_profile(std::string_view name, std::string_view toml);

std::span<const Profile> built_in_profiles();

// Null if there is none.
using ContentTest = std::function<bool(std::string_view)>;
const Profile* profile_of_library(const ContentTest& exports, const ContentTest& contains_string);

// A class that a profile counts as its library's Java half.
struct ProfiledClass {
  const Profile* profile;
  std::string half;  // The same for all classes of a group, and different for a copy that was shaded into a package.
};

// Takes a name such as "com/example/Codec". Cheap enough for every class that loads.
std::optional<ProfiledClass> profile_of_class(std::string_view class_name);

}  // namespace cheri_jni
