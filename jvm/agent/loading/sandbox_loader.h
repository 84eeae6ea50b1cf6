// Finds a sandbox's file, and loads it with the engine that it calls for.
#pragma once

#include <jni.h>

#include <optional>
#include <string>

#include "jvm/agent/lifecycle/sandbox.h"

namespace cheri_jni::agent {

// NAME.sandbox, else libNAME.so, on the search path. Throws SetupError if no file could have that name.
std::optional<std::string> find_on_search_path(const std::string& name);

// These may run Java code. They throw SetupError, and may then be tried again.

// Unless that is done, loads the file that `user`'s annotation names: from the search path, else from
// META-INF/cheri-jni/ among `user`'s resources.
void load_annotated_sandbox(JNIEnv* env, Sandbox& sandbox, jclass user);

// While the JDK is loading `path`. The policy may name a file to load in its place.
void load_library_sandbox(JNIEnv* env, Sandbox& sandbox, const std::string& path);

}  // namespace cheri_jni::agent
