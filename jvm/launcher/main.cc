// Our `java`: runs the real one, with -Xsandbox-jni turned into the agent's flag.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFlag = "-Xsandbox-jni";

// Options of `java` whose value is the next argument, which must not be taken for the main class.
constexpr auto kOptionsWithValue = std::to_array<std::string_view>(
    {"-cp", "-classpath", "--class-path", "-p", "--module-path", "--upgrade-module-path", "--add-modules",
     "--enable-native-access", "--limit-modules", "--add-exports", "--add-opens", "--add-reads", "--patch-module", "-d",
     "--describe-module", "--source"});

fs::path agent_beside(const fs::path& launcher) {
  return launcher.parent_path().parent_path() / "lib/cheri-jni/libcheri-jni.so";
}

// Another installation's launcher is no better than this one: the two would run each other for ever.
bool is_real_java(const fs::path& candidate, const fs::path& self) {
  std::error_code error;
  const fs::path target = fs::canonical(candidate, error);
  return !error && access(target.c_str(), X_OK) == 0 && fs::is_regular_file(target) && target != self &&
         !fs::exists(agent_beside(target));
}

fs::path find_java(const fs::path& self) {
  if (const char* home = std::getenv("JAVA_HOME"); home != nullptr && *home != '\0') {
    fs::path java = fs::path(home) / "bin/java";
    if (!is_real_java(java, self)) {
      throw SetupError(text("JAVA_HOME is ", home, ", which is not a JDK. Point it at OpenJDK 17 or later."));
    }
    return java;
  }
  const char* variable = std::getenv("PATH");
  for (std::string_view rest = variable == nullptr ? "" : variable; !rest.empty();) {
    const std::string_view directory = rest.substr(0, rest.find(':'));
    rest.remove_prefix(std::min(rest.size(), directory.size() + 1));
    if (fs::path java = fs::path(directory) / "java"; is_real_java(java, self)) {
      return java;
    }
  }
  throw SetupError("there is no other java on PATH. Install OpenJDK 17 or later, or set JAVA_HOME.");
}

// Replaces our flags with one for the agent, where the first stood. The application's own arguments are left alone.
std::vector<std::string> translate(const std::vector<std::string>& arguments, const fs::path& agent) {
  std::vector<std::string> result;
  std::size_t agent_flag = std::string::npos;
  bool has_options = false;
  auto next = arguments.begin();
  while (next != arguments.end() && (next->starts_with('-') || next->starts_with('@')) &&
         !next->starts_with("--module=")) {
    const std::string& argument = *next++;
    if (argument != kFlag && !argument.starts_with(text(kFlag, ':'))) {
      result.push_back(argument);
      if (next != arguments.end() && std::ranges::count(kOptionsWithValue, argument) != 0) {
        result.push_back(*next++);
      }
      continue;
    }
    if (agent_flag == std::string::npos) {
      agent_flag = result.size();
      result.push_back("-agentpath:" + agent.string());
    }
    if (argument.size() > kFlag.size() + 1) {
      result[agent_flag] += text(has_options ? ',' : '=', argument.substr(kFlag.size() + 1));
      has_options = true;
    }
  }
  result.insert(result.end(), next, arguments.end());
  return result;
}

[[noreturn]] void launch(const std::vector<std::string>& arguments) {
  const fs::path self = fs::canonical("/proc/self/exe");
  std::string java = find_java(self);
  std::vector<std::string> translated = translate(arguments, agent_beside(self));
  std::vector<char*> pointers = {java.data()};
  for (std::string& argument : translated) {
    pointers.push_back(argument.data());
  }
  pointers.push_back(nullptr);
  execv(java.c_str(), pointers.data());
  throw SetupError(text("cannot run ", java, ": ", error_text(errno)));
}

}  // namespace
}  // namespace cheri_jni

int main(int count, char** arguments) {
  try {
    cheri_jni::launch({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    cheri_jni::log_line(error.what());
    return 1;
  }
}
