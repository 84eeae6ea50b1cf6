// Java's say on requests: the security manager, and the application's SandboxPolicy. Gatekeeper.java asks them.
#pragma once

#include <jni.h>

#include <string>

#include "libcheri-jni/policy/request.h"

namespace cheri_jni::agent {

// Once the JVM is initialised.
void prepare_gatekeeper(JNIEnv* env);

// A Gatekeeper with the application's policy, or null for none.
void install_gatekeeper(JNIEnv* env, jobject gatekeeper);

// False if every request would be permitted. Calls nothing.
bool gatekeeper_is_needed();

bool gatekeeper_permits(JNIEnv* env, const std::string& sandbox, const Request& request);

}  // namespace cheri_jni::agent
