#include "libcheri-jni/policy/options.h"

#include <algorithm>
#include <array>

#include "libcheri-jni/policy/jdk_profile.h"
#include "libcheri-jni/policy/mistakes.h"
#include "libcheri-jni/policy/path.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::policy {
namespace {

constexpr auto kOptionNames =
    std::to_array<std::string_view>({"path", "libs", "jdk", "look", "read", "write", "connect", "listen", "timeout",
                                     "memory", "isolation", "arrays", "policy", "learn"});

bool needs_escape(char character) { return character == ',' || character == '\\'; }

std::vector<std::string> split_options(std::string_view written) {
  std::vector<std::string> options(1);
  for (std::size_t i = 0; i < written.size(); ++i) {
    if (written[i] == '\\' && i + 1 < written.size() && needs_escape(written[i + 1])) {
      options.back() += written[++i];
    } else if (written[i] == ',') {
      options.emplace_back();
    } else if (written[i] != ' ' || !options.back().empty()) {
      options.back() += written[i];
    }
  }
  std::erase(options, "");
  return options;
}

// A comma gets into a value only if it was escaped, and "./~" is the way to write a name that starts with a tilde.
void check_path(const Setting& setting, std::string_view written) {
  const std::string_view deliberate = written.starts_with('~') ? "," : ",~";
  const std::string_view mistake = setting.key->is_path ? path_mistake(setting.value, deliberate) : "";
  if (!mistake.empty()) {
    throw SetupError(text("there is no such path: ", mistake,
                          ". If the name is right, create it first, or put it in a policy file."));
  }
}

void add_option(Options& options, std::string_view option, const std::string& base) {
  const std::size_t equals = option.find('=');
  if (equals == std::string_view::npos) {
    throw SetupError(
        "expected NAME=VALUE. Repeat an option to give several values, and write a comma in a path as \\,");
  }
  const std::string_view name = option.substr(0, equals);
  const std::string_view value = option.substr(equals + 1);
  if (std::ranges::find(kOptionNames, name) == kOptionNames.end()) {
    throw SetupError(find_key(name) != nullptr ? "this can only be set in a policy file"
                                               : text("there is no such option", suggest_name(name, kOptionNames)));
  }
  if (const std::string_view mistake = name == "libs" ? pattern_mistake(value) : ""; !mistake.empty()) {
    throw SetupError(text("it can match no library: ", mistake));
  }
  if (const std::string mistake = name == "libs" ? jdk_pattern_mistake(value) : ""; !mistake.empty()) {
    throw SetupError(mistake);
  }
  if (name == "policy") {
    options.policy_files.push_back(absolute_path(value, base));
  } else if (name == "learn") {
    options.learn_file = absolute_path(value, base);
  } else if ((name == "connect" || name == "listen") && !value.starts_with('@') && !value.starts_with("tcp:") &&
             !value.starts_with("udp:")) {
    // In a policy file that would mean less, as it always has.
    for (const char* protocol : {"tcp:", "udp:"}) {
      options.settings.push_back(make_setting("", key_named(name), text(protocol, value), base));
    }
  } else {
    options.settings.push_back(make_setting("", key_named(name), value, base));
    check_path(options.settings.back(), value);
  }
}

}  // namespace

Options parse_options(std::string_view written, const std::string& base) {
  Options options;
  for (const std::string& option : split_options(written)) {
    try {
      add_option(options, option, base);
    } catch (const SetupError& error) {
      throw SetupError(text("bad option \"", printable(option), "\": ", error.what()));
    }
  }
  return options;
}

std::string escape_option_value(std::string_view value) {
  std::string result;
  for (const char character : value) {
    result += text(needs_escape(character) ? "\\" : "", character);
  }
  return result;
}

}  // namespace cheri_jni::policy
