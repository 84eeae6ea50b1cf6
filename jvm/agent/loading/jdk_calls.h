// Carries a call of one of the JDK's native methods to its adapter in java.cherijni.jdk, and the adapter's calls into
// the sandbox. The adapters deal with restarts themselves, so these calls go round restart/.
#pragma once

#include <jni.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "jvm/agent/lifecycle/sandbox.h"
#include "jvm/jdk/own_libraries.h"
#include "libcheri-jni/policy/jdk_profile.h"

namespace cheri_jni::agent {

// One that jdk= names, and that the JDK has loaded. It is never freed.
struct JdkLibrary {
  JdkLibrary(const JdkProfile& known, std::string file, void* handle, Sandbox& own)
      : profile(known), path(std::move(file)), in_jvm(handle), sandbox(own) {}

  const JdkProfile& profile;
  const std::string path;
  void* const in_jvm;  // Its handle, if its profile has it loaded there too.
  Sandbox& sandbox;

  // The latest instance that Java was told of, and the number that Java knows it by.
  std::mutex mutex;
  std::shared_ptr<SandboxInstance> instance;
  std::atomic<SandboxInstance*> numbered = nullptr;  // Null while the number changes.
  std::atomic<jlong> number = 0;
};

struct JdkFunction;

// The context of a stub that the JDK has in place of a function.
struct JdkEntry {
  JdkLibrary& library;
  void* const in_jvm;
  const jdk::OwnCallTest is_own_call;
  std::atomic<JdkFunction*> function = nullptr;  // From the first call that needs it.
};

// A target for such stubs, and not a C function.
extern "C" void cheri_jni_jdk_entry();

}  // namespace cheri_jni::agent
