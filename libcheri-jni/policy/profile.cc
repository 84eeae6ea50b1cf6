#include "libcheri-jni/policy/profile.h"

#include <algorithm>
#include <array>

#include "libcheri-jni/policy/jdk_profile.h"
#include "libcheri-jni/policy/path.h"
#include "libcheri-jni/policy/toml.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni {
namespace {

struct ProfileFile {
  std::string_view name;
  std::string_view toml;
};

constexpr auto kProfileFiles = std::to_array<ProfileFile>({
#include "profiles.inc"
});

constexpr auto kJdkProfileFiles = std::to_array<ProfileFile>({
#include "profiles/jdk.inc"
});

std::vector<std::string> strings_of(std::string_view key, const toml::node& node) {
  const toml::array* items = node.as_array();
  if (items == nullptr || !items->is_homogeneous<std::string>()) {
    throw SetupError(text(key, " must be a list of strings"));
  }
  std::vector<std::string> strings;
  for (const toml::node& item : *items) {
    strings.push_back(item.as_string()->get());
  }
  return strings;
}

// Facts of the machine, and what its packages installed. In /etc there are secrets too, so each file is listed.
bool is_system_fact(const std::string& path) {
  constexpr auto kTrees = std::to_array<std::string_view>(
      {"/dev/sysgenid", "/etc/fonts", "/etc/os-release", "/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/proc/sys",
       "/proc/tty/drivers", "/sys/bus", "/sys/class", "/sys/devices", "/sys/kernel/mm", "/usr/lib", "/usr/share"});
  return path.find("/..") == std::string::npos &&
         std::ranges::any_of(kTrees, [&](std::string_view tree) { return policy::is_under(path, tree); });
}

policy::Setting harmless_grant(std::string_view key, const std::string& value) {
  const bool is_path = key == "read" || key == "look";
  if (!(is_path ? is_system_fact(value)
                : key == "java_classes" || key == "java_members" || key == "system_calls" || key == "environment")) {
    throw SetupError(text("a profile may not grant ", key, " = \"", value, '"'));
  }
  return policy::make_setting("", policy::key_named(key), value, "/");
}

void read_key(Profile& profile, std::string_view key, const toml::node& node) {
  if (key == "group" && node.is_string()) {
    profile.group = node.as_string()->get();
  } else if (key == "exports") {
    profile.exports = strings_of(key, node);
  } else if (key == "strings") {
    profile.strings = strings_of(key, node);
  } else if (key == "initializers") {
    profile.initializers = strings_of(key, node);
  } else if (key == "finalizers") {
    profile.finalizers = strings_of(key, node);
  } else if (key == "caches") {
    profile.caches = strings_of(key, node);
  } else if (key == "properties") {
    profile.properties = strings_of(key, node);
  } else if (key == "packages") {
    for (std::string package : strings_of(key, node)) {
      std::ranges::replace(package, '.', '/');
      profile.packages.push_back(package + '/');
    }
  } else {
    for (const std::string& value : strings_of(key, node)) {
      profile.grants.push_back(harmless_grant(key, value));
    }
  }
}

// Where `package` starts in the name. Shading puts other packages in front, as in "com/app/shaded/io/netty/".
std::size_t find_package(std::string_view class_name, std::string_view package) {
  std::size_t start = class_name.find(package);
  while (start != std::string_view::npos && start != 0 && class_name[start - 1] != '/') {
    start = class_name.find(package, start + 1);
  }
  return start;
}

}  // namespace

Profile parse_profile(std::string_view name, std::string_view toml) {
  Profile profile;
  profile.name = profile.group = name;
  try {
    for (const toml::table table = toml::parse(toml); const auto& [key, node] : table) {
      read_key(profile, key.str(), node);
    }
  } catch (const std::exception& error) {
    throw SetupError(text("profile ", name, ": ", error.what()));
  }
  return profile;
}

std::span<const Profile> built_in_profiles() {
  [[clang::no_destroy]] static const std::vector<Profile> profiles = [] {
    std::vector<Profile> all;
    all.reserve(kProfileFiles.size());
    for (const auto& [name, toml] : kProfileFiles) {
      all.push_back(parse_profile(name, toml));
    }
    return all;
  }();
  return profiles;
}

std::span<const JdkProfile> jdk_profiles() {
  [[clang::no_destroy]] static const std::vector<JdkProfile> profiles = [] {
    std::vector<JdkProfile> all;
    for (const auto& [name, toml] : kJdkProfileFiles) {
      const toml::table table = toml::parse(toml);
      const auto list = [&](std::string_view key) {
        return table.contains(key) ? strings_of(key, *table.get(key)) : std::vector<std::string>();
      };
      all.push_back({std::string(name), table["library"].value_or(""), list("confined"),
                     table["is_also_in_jvm"].value_or(false), list("java_members"), list("environment")});
    }
    return all;
  }();
  return profiles;
}

const Profile* profile_of_library(const ContentTest& exports, const ContentTest& contains_string) {
  for (const Profile& profile : built_in_profiles()) {
    if (std::ranges::any_of(profile.exports, exports) || std::ranges::any_of(profile.strings, contains_string)) {
      return &profile;
    }
  }
  return nullptr;
}

std::optional<ProfiledClass> profile_of_class(std::string_view class_name) {
  for (const Profile& profile : built_in_profiles()) {
    for (const std::string& package : profile.packages) {
      if (const std::size_t start = find_package(class_name, package); start != std::string_view::npos) {
        return ProfiledClass{&profile, text(class_name.substr(0, start), profile.group)};
      }
    }
  }
  return std::nullopt;
}

}  // namespace cheri_jni
