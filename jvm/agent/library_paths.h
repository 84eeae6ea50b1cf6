// Where libraries are, and what they are called.
#pragma once

#include <string>
#include <vector>

namespace cheri_jni::agent {

// Where the JDK keeps its own libraries. The first call must come from Agent_OnLoad. Throws SetupError.
const std::string& jdk_directory();
bool is_in_jdk_directory(const std::string& path);

// The entries of java.library.path.
std::vector<std::string> library_directories();

// The file names of symbolic links to a library, beside it or on java.library.path. The JDK resolves links before it
// loads, so a user's libfoo.so reaches us as libfoo.so.1.2.3.
std::vector<std::string> names_of_links_to(const std::string& library);

}  // namespace cheri_jni::agent
