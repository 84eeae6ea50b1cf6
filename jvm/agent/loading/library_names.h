// All the names by which a pattern may mean a library. Loaders unpack libraries under names of their own making.
#pragma once

#include <jni.h>

#include <string>
#include <vector>

#include "libcheri-jni/policy/configuration.h"

namespace cheri_jni::agent {

// The entries of java.library.path.
std::vector<std::string> library_directories();

// Its file name, the links to it and its soname.
LibraryNames names_on_disk(const std::string& path);

struct PackedNames {
  LibraryNames own;         // Of the files with the same content.
  LibraryNames neighbours;  // Of the other files in their folders of a jar.
};

// In the jars and class folders of the code that this thread is running. Runs Java code. Throws SetupError.
PackedNames names_in_jars(JNIEnv* env, const std::string& path);

}  // namespace cheri_jni::agent
