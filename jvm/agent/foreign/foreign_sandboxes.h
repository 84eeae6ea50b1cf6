// Each sandbox that the foreign-function API uses has a Java object: see ForeignSandbox.java. These make and find it.
#pragma once

#include <jni.h>

#include <cstdint>
#include <string>

#include "jvm/agent/lifecycle/sandbox.h"

namespace cheri_jni::agent {

// The runtime of a sandbox that has no function of this name cannot serve the API.
inline constexpr const char* kForeignRuntime = "cheri_jni_foreign_find";

inline constexpr const char* kNeedsNewerJdk =
    "the foreign-function API can be sandboxed only on JDK 22 and later. Use one of those, or the library's JNI.";

// These run Java code, and throw JavaThrew, SetupError or Fault.

LocalReference foreign_sandbox(JNIEnv* env, SandboxBase& sandbox);

// That of the sandbox whose region has this origin, or none.
LocalReference foreign_sandbox_at(JNIEnv* env, Word origin);

// The nearest caller outside the JDK has opened one of the sandbox's libraries. Its Java half becomes the sandbox's.
void attach_foreign_caller(JNIEnv* env, Sandbox& sandbox);

// For a look-up by the API. Gives the sandbox's pointer or 0, and has the JDK's segment made from that, whatever
// address the JDK is told. `name` is as for Instance::find_data. `known` is what an earlier look-up gave, or 0.
Word find_foreign_symbol(JNIEnv* env, Sandbox& sandbox, const std::string& name, Word known);

// As GuestRuntime.Repeated.
enum class Repeated : std::uint8_t { kUnderInitializer, kAlways, kNever };

// Has the runtime's `function` serve the one method of a class that GuestRuntime.java has made.
void bind_to_runtime(JNIEnv* env, Sandbox& sandbox, jclass declaring, const std::string& function, Repeated repeated);

}  // namespace cheri_jni::agent
