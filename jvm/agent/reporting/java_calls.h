// What the agent needs to call the classes of its own jar.
#pragma once

#include <jni.h>

#include <string>
#include <string_view>

namespace cheri_jni::agent {

// A global reference to a class such as "org.cherijni.Monitoring". Throws SetupError.
jclass find_api_class(JNIEnv* env, const char* name);

// Text crosses as UTF-8 bytes, because JNI's string functions trust their input to be modified UTF-8. The first two
// give null if an exception is or becomes pending.
jbyteArray to_bytes(JNIEnv* env, std::string_view bytes);
jobject to_string(JNIEnv* env, std::string_view utf8);
std::string from_bytes(JNIEnv* env, jbyteArray array);

// What its toString says, fit for a log line.
std::string describe_exception(JNIEnv* env, jthrowable thrown);

}  // namespace cheri_jni::agent
