// What the foreign-function API gets when it opens a library or looks up a symbol. See docs/foreign-functions.md.
#pragma once

#include <jni.h>

#include <map>
#include <mutex>
#include <string>

#include "jvm/agent/loading/library_groups.h"

namespace cheri_jni::agent {

// The file that dlopen would find for this name, or the name itself.
std::string find_library_file(const Domain& domain, const std::string& name);

// The rest may run Java code, and throw JavaThrew, SetupError or Fault. `caller` is as jdk::foreign_lookup_caller
// gives.

// Gives the address back, unless it is the C library's and the policy refuses that to the caller.
void* admit_jvm_symbol(JNIEnv* env, jmethodID caller, const char* name, void* address);

// The look-ups through one handle of a sandboxed library. Thread-safe.
class ForeignSymbols {
 public:
  // Says whether the sandbox has it. If so, the JDK must be told of some address, and Java then replaces that.
  bool find(JNIEnv* env, const SandboxedLibrary& library, const std::string& name);

 private:
  std::mutex mutex_;
  std::map<std::string, Word> pointers_;  // So that a restart repeats each look-up once.
};

// Whether to ask the library for a symbol that a class loader's look-up wants. That goes through all of the loader's
// libraries, and should neither disturb the others nor move the C library's functions into one of them.
bool may_have_symbol(JNIEnv* env, jmethodID caller, const SandboxedLibrary& library, const char* name);

}  // namespace cheri_jni::agent
