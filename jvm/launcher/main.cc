// Our `java`: runs the real one, with -Xsandbox-jni turned into the agent's flag, or else with the guard.
#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "jvm/launcher/archives.h"
#include "jvm/launcher/translation.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni {
namespace {

namespace fs = std::filesystem;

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

bool wants_unconfined(const launcher::Words& options) {
  constexpr std::string_view kProperty = "-Dorg.cherijni.unconfined=";
  bool wanted = false;
  for (const std::string& option : options) {
    wanted = option.starts_with(kProperty) ? strcasecmp(&option[kProperty.size()], "true") == 0 : wanted;
  }
  return wanted;
}

// Whether to load the agent that refuses @Sandbox methods. HotSpot takes no agent while it writes an archive of
// classes.
bool needs_guard(const launcher::Words& options) {
  const auto runs_no_method_plainly = [](const std::string& option) {
    return option == "-Xshare:dump" || option == "-XX:AOTMode=create";
  };
  if (wants_unconfined(options) || std::ranges::any_of(options, runs_no_method_plainly)) {
    return false;
  }
  const auto archiving = std::ranges::find_if(options, launcher::archives_classes);
  if (archiving != options.end()) {
    log_line(text("the JVM takes no agent with ", printable(*archiving),
                  ", so @Sandbox methods are refused only in classes that were compiled with our javac plug-in."));
  }
  return archiving == options.end();
}

[[noreturn]] void launch(const launcher::Words& arguments) {
  const fs::path self = fs::canonical("/proc/self/exe");
  std::string java = find_java(self);
  launcher::Translation translation = launcher::translate(arguments, agent_beside(self));
  if (std::ranges::any_of(translation.options, launcher::is_flag)) {
    launcher::Replacement change = launcher::archiving_with_agent(translation.options);
    if (!change.removed.empty()) {
      translation = launcher::translate(arguments, agent_beside(self), change.removed);
    }
    translation.arguments.splice(translation.arguments.begin(), change.added);
  } else if (needs_guard(translation.options)) {
    translation.arguments.push_front("-agentpath:" +
                                     agent_beside(self).replace_filename("libcheri-jni-guard.so").string());
  }
  for (const auto& [name, value] : translation.variables) {
    if (setenv(name.c_str(), value.c_str(), 1) != 0) {
      throw SetupError(text("cannot set ", name, ": ", error_text(errno)));
    }
  }
  std::vector<char*> pointers = {java.data()};
  for (std::string& argument : translation.arguments) {
    pointers.push_back(argument.data());
  }
  pointers.push_back(nullptr);
  // Sandboxes' descriptors are in the JVM's table too. Growing that takes no time now, and 15 ms once there are
  // threads. It keeps its size through exec.
  fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 256);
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
