// Decides which libraries share a sandbox. On plain JNI all share one address space, and some count on it.
#pragma once

#include <jni.h>

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "jvm/agent/lifecycle/sandbox.h"
#include "jvm/agent/loading/library_identity.h"
#include "libcheri-jni/binary/libraries/library_file.h"

namespace cheri_jni::agent {

// One System.load of a library that runs in a sandbox.
struct SandboxedLibrary {
  // Whether Java could find this symbol in it. Throws SetupError once it is unloaded.
  [[nodiscard]] bool exports(std::string_view symbol) const;

  std::shared_ptr<Domain> domain;
  std::atomic<Sandbox*> sandbox;                  // It changes only for a library with no JNI functions.
  std::weak_ptr<const binary::LibraryFile> file;  // Its sandbox's code owns it. None if that is a .sandbox file.
  std::string joined_as;                          // Its path, unless it is the one that the sandbox was made from.
  std::vector<std::string> to_load;  // For a running instance, in order: what it needs, and then `joined_as`.
  LibraryIdentity identity;
  bool is_held_back = false;  // No pattern matches it: see held_back_libraries.h.
};

// While the JDK is loading `path`, for which the policy gave the name `matched`. Adds it to the sandbox of a library
// that it is related to, or else makes one. None of its code runs yet. May run Java code. Throws SetupError.
std::shared_ptr<SandboxedLibrary> place_library(JNIEnv* env, Domain& domain, const std::string& matched,
                                                const std::string& path);

// The JDK has unloaded it, or failed to load it. The last library of a group takes the sandbox with it.
void remove_library(JNIEnv* env, const SandboxedLibrary& library);

}  // namespace cheri_jni::agent
