// Usage: match OPTIONS < NAMES
// Tells `cheri-jni scan` what the agent would do with libraries, so that options and policy files have one reader.
//
// Each library has two names that end in a NUL: an absolute path or the file name of an archive's entry, and a soname,
// which may be empty. The first line of output is "refuses" or "admits", for libraries that the policy does not
// mention, or "sandboxes" if a pattern matches every name. Then each library gets a line "STATUS GLOB". On an error,
// the status is 1 and the only line is the cause.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <string>
#include <vector>

#include "libcheri-jni/policy/configuration.h"
#include "libcheri-jni/policy/library_name.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::scan {
namespace {

std::vector<std::string> read_names() {
  std::vector<std::string> names(1);
  for (int letter = std::getchar(); letter != EOF; letter = std::getchar()) {
    if (letter == '\0') {
      names.emplace_back();
    } else {
      names.back() += static_cast<char>(letter);
    }
  }
  names.pop_back();
  return names;
}

// The part of a name that loaders keep. A very short one needs its "lib", or it would be in many other names.
std::string lasting_part(const std::string& file_name) {
  const std::string stem = policy::short_library_name(file_name);
  if (stem.size() < 4 && file_name.starts_with("lib" + stem)) {
    return "lib" + stem;
  }
  return file_name.find(stem) == std::string::npos ? file_name : stem;
}

// Holds nothing that means something to a glob, an option list or a shell's quotes, but for wildcards.
std::string glob_around(const std::string& part) {
  std::string glob = "*";
  for (const char letter : part + '*') {
    const bool is_plain =
        std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '-' || letter == '_' || letter == '.';
    if (is_plain || glob.back() != '*') {
      glob += is_plain ? letter : '*';
    }
  }
  return glob;
}

std::string answer(Configuration& configuration, bool refuses_others, const std::string& name,
                   const std::string& soname) {
  const std::string file_name = name.substr(name.rfind('/') + 1);
  const std::string part = lasting_part(file_name);
  LibraryNames names = {file_name, soname.substr(soname.rfind('/') + 1)};
  std::erase(names, "");
  // A loader that unpacks it may drop its version and platform, and add words at either end.
  const std::string unpacked =
      name.starts_with('/') ? file_name : text("0-", part.starts_with("lib") ? "" : "lib", part, "0.so");
  const char* status = "unsandboxed";
  if (configuration.sandbox_for_library(names)) {
    status = "sandboxed";
  } else if (configuration.sandbox_for_library({unpacked})) {
    status = "uncertain";
  } else if (refuses_others && configuration.may_load_unsandboxed(name, {unpacked})) {
    status = "trusted";
  }
  return text(status, ' ', glob_around(part));
}

void run(const char* options) {
  const std::unique_ptr<Configuration> configuration = Configuration::parse(options);
  // Its warnings about the options are for the user, but it logs refusals as if they were happening.
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  const std::vector<std::string> names = read_names();
  const bool refuses_others = !configuration->may_load_unsandboxed("\1", {});
  const bool matches_all = configuration->sandbox_for_library({"\1"}) && configuration->sandbox_for_library({"\2.\3"});
  std::puts(matches_all ? "sandboxes" : (refuses_others ? "refuses" : "admits"));
  for (std::size_t i = 0; i + 1 < names.size(); i += 2) {
    std::puts(answer(*configuration, refuses_others, names[i], names[i + 1]).c_str());
  }
}

}  // namespace
}  // namespace cheri_jni::scan

int main(int count, char** arguments) {
  try {
    cheri_jni::scan::run(count > 1 ? arguments[1] : "");
    return 0;
  } catch (const std::exception& error) {
    std::puts(error.what());
    return 1;
  }
}
