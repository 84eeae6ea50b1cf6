// Java often loads a library's dependencies before it. One that no pattern matches would then run in the JVM, though it
// is only there for a library that the user wants confined. So it is held back, and goes into that library's sandbox.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "libcheri-jni/binary/libraries/library_file.h"
#include "libcheri-jni/policy/configuration.h"

namespace cheri_jni::agent {

// For a library that no pattern matches. If it has no JNI functions, gives the sandbox of a library that is packed
// beside it in a jar, or that is installed near it and links against it.
std::optional<std::string> sandbox_of_dependent(const std::string& path, const LibraryNames& neighbours_in_jars);

// It has gone into that sandbox.
void note_held_back(const std::shared_ptr<const binary::LibraryFile>& file);

// Code in the JVM turns out to need the library of this link name too. If that was held back, loads it there as the
// policy allows, and gives dlopen's handle. Otherwise gives null. Throws SetupError if it needs a matched library.
void* open_held_back(const std::string& name);

}  // namespace cheri_jni::agent
