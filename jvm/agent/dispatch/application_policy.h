// Java's say on requests: the security manager's, and that of the application's SandboxPolicy. RequestChecker.java asks
// them.
#pragma once

#include <jni.h>

#include <string>

#include "libcheri-jni/policy/request.h"

namespace cheri_jni::agent {

// Once the JVM is initialised.
void prepare_application_policy(JNIEnv* env);

// A RequestChecker with the application's policy, or null for none.
void install_request_checker(JNIEnv* env, jobject checker);

// False if every request would be permitted. Calls nothing.
[[nodiscard]] bool application_may_refuse();

[[nodiscard]] bool application_permits(JNIEnv* env, const std::string& sandbox, const Request& request);

}  // namespace cheri_jni::agent
