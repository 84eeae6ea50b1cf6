// The keys of a policy. Options, files, denials and learning all speak in these settings.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libcheri-jni/policy/policy.h"

namespace cheri_jni::policy {

struct Key {
  enum class Place : std::uint8_t {
    kTop,       // Concerns the whole program.
    kAnyTable,  // In [defaults], or in one sandbox's table.
    kSandbox,
  };
  enum class Shape : std::uint8_t { kList, kString, kNumber, kBoolean };

  std::string_view name;
  Place place;
  Shape shape;
  bool is_path;
  void (*apply)(Policy& policy, const std::string& value);  // Throws SetupError, with the cause alone, on a bad value.
};

std::span<const Key> keys();
const Key* find_key(std::string_view name);  // Null if there is none.
const Key& key_named(std::string_view name);

// A key's value, or one item of its list.
struct Setting {
  std::string sandbox;  // Empty for all of them.
  const Key* key;
  std::string value;

  bool operator==(const Setting&) const = default;
};
using Settings = std::vector<Setting>;

// Checks the value, and makes a path absolute against `base`. Throws SetupError with the cause alone.
Setting make_setting(std::string sandbox, const Key& key, std::string_view written, const std::string& base);

// Lists add up. Otherwise a sandbox's own setting beats one for all, and a later one beats an earlier.
Policy policy_for(const std::string& sandbox, const Settings& settings);

// Whether one name could well be a mistake for the other.
bool is_near_miss(std::string_view left, std::string_view right);

// `. Did you mean "NAME"?` for the closest name, or else a sentence that lists them all.
std::string suggest_name(std::string_view unknown, std::span<const std::string_view> names);

}  // namespace cheri_jni::policy
