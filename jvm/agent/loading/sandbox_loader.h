// Finds a sandbox's file, and loads it with the engine that it calls for.
#pragma once

#include <jni.h>

#include <memory>
#include <optional>
#include <string>

#include "jvm/agent/lifecycle/sandbox.h"
#include "libcheri-jni/binary/libraries/library_file.h"

namespace cheri_jni::agent {

// NAME.sandbox, else libNAME.so, on the search path. Throws SetupError if no file could have that name.
std::optional<std::string> find_on_search_path(const Domain& domain, const std::string& name);

// These may run Java code. They throw SetupError, and may then be tried again.

// Unless that is done, loads the file that `user`'s annotation names: from the search path, else from
// META-INF/cheri-jni/ among `user`'s resources.
void load_annotated_sandbox(JNIEnv* env, Sandbox& sandbox, jclass user);

// The same for one of the JDK's own libraries, after what stands in for those that it links against.
void load_jdk_sandbox(JNIEnv* env, Sandbox& sandbox, const std::string& path);

// The rest are for while the JDK is loading a library. This one comes first, with no lock held.
void prepare_to_load(JNIEnv* env);

std::shared_ptr<const binary::LibraryFile> open_library_file(JNIEnv* env, const std::string& path);
void load_binary_sandbox(JNIEnv* env, Sandbox& sandbox, const std::shared_ptr<const binary::LibraryFile>& file);
void load_capability_sandbox(JNIEnv* env, Sandbox& sandbox, const std::string& path);

}  // namespace cheri_jni::agent
