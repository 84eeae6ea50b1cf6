// Where the files that come with the agent are.
#pragma once

#include <functional>
#include <string>

namespace cheri_jni::agent {

// Gives the path of the file with that name, which may be in no folder. Set in Agent_OnLoad, and constant once Java
// code runs. Like all of the agent's globals it is never destroyed: threads are still in native methods when the JVM
// exits.
[[clang::no_destroy]] inline std::function<std::string(const char*)> own_file;

}  // namespace cheri_jni::agent
