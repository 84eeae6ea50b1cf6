#include "libcheri-jni/policy/trusted_libraries.h"

#include <fnmatch.h>

#include <algorithm>

#include "libcheri-jni/policy/library_name.h"
#include "libcheri-jni/policy/policy_writer.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::policy {
namespace {

// Matches this library in any run, and as little else as it can.
std::string pattern_for(const std::string& file_name) {
  const bool is_plain = is_plain_text(file_name);
  std::string escaped;
  for (const char character : file_name) {
    const bool is_special = std::string_view("*?[\\").find(character) != std::string_view::npos;
    escaped += is_plain || (character >= ' ' && character <= '~') ? text(is_special ? "\\" : "", character) : "?";
  }
  return without_random_parts(escaped);
}

}  // namespace

TrustedLibraries::TrustedLibraries(const Settings& settings, bool is_learning) : is_learning_(is_learning) {
  for (const Setting& setting : settings) {
    if (setting.key->name == "refuse_unsandboxed") {
      is_enforced_ = setting.value == "true";
    } else if (setting.key->name == "trusted_libs") {
      patterns_.push_back(setting.value);
    }
  }
}

bool TrustedLibraries::lists(const std::string& path, const std::vector<std::string>& packed_names) const {
  const std::string file_name = path.substr(path.rfind('/') + 1);
  const auto matches = [&](const std::string& pattern) {
    const auto fits = [&](const std::string& name) {
      return fnmatch(pattern.c_str(), name.c_str(), FNM_PATHNAME) == 0;
    };
    return pattern.starts_with('/') ? fits(path) : fits(file_name) || std::ranges::any_of(packed_names, fits);
  };
  return std::ranges::any_of(patterns_, matches);
}

bool TrustedLibraries::admit(const std::string& path, const std::vector<std::string>& packed_names) {
  if (!is_enforced_ || lists(path, packed_names)) {
    return true;
  }
  const std::string file_name = path.substr(path.rfind('/') + 1);
  const std::string pattern = pattern_for(packed_names.empty() ? file_name : packed_names.front());
  if (missing_.insert(pattern).second && !is_learning_) {
    log_line(text("refused to load ", printable(path), " outside a sandbox. To sandbox it, add ",
                  key_line({{"", &key_named("libs"), pattern}}, "/"),
                  " at the top of the policy file; to trust it, add ",
                  key_line({{"", &key_named("trusted_libs"), pattern}}, "/"), '.'));
  }
  return is_learning_;
}

Settings TrustedLibraries::learned() const {
  Settings settings;
  for (const std::string& pattern : missing_) {
    settings.push_back({"", &key_named("trusted_libs"), pattern});
  }
  return settings;
}

}  // namespace cheri_jni::policy
