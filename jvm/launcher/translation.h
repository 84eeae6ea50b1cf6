// Turns -Xsandbox-jni into the agent's flag, wherever `java` or HotSpot would read an option.
#pragma once

#include <map>
#include <string>

#include "jvm/launcher/option_syntax.h"

namespace cheri_jni::launcher {

struct Translation {
  Words arguments;

  // The environment variables that held the flag. Any `java` takes their new values, so child JVMs are confined too.
  std::map<std::string, std::string> variables;

  Words options;  // All that the JVM will get, from every source, in the order in which it applies them.
};

bool is_flag(const std::string& option);

// Reads the environment, and the files that options name. The application's own arguments are left alone. Throws
// SetupError for an option that looks like the flag but is not. Options that are among `removed` are left out.
Translation translate(const Words& arguments, const std::string& agent, const Words& removed = {});

}  // namespace cheri_jni::launcher
