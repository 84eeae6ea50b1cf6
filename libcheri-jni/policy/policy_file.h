// Reading a policy file.
#pragma once

#include <map>
#include <utility>

#include "libcheri-jni/policy/setting.h"

namespace cheri_jni::policy {

inline constexpr int kPolicyVersion = 1;
inline constexpr std::size_t kLargestPolicyFile = 1 << 20;
inline constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

struct PolicyFile {
  struct Span {
    std::size_t begin;
    std::size_t end;
  };

  Settings settings;

  // Where things are in the text, so that learning can add to it and leave the rest alone.
  Span version{};
  std::map<std::string, std::size_t> headers;                 // By sandbox; only tables that have a [header].
  std::map<std::pair<std::string, const Key*>, Span> values;  // By sandbox and key.
};

// Throws SetupError.
std::string read_policy_text(const std::string& path);

// Relative paths start at `base`. Throws SetupError, as "NAME:LINE: cause".
PolicyFile parse_policy(std::string_view contents, const std::string& name, const std::string& base);

}  // namespace cheri_jni::policy
