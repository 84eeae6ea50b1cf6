// What the JVM's tool interface (JVMTI) tells about classes, methods and stacks. None of it runs Java code. All throw
// Fault if JVMTI fails.
#pragma once

#include <jni.h>
#include <jvmti.h>

#include <initializer_list>
#include <string>
#include <vector>

namespace cheri_jni::jdk {

// An environment gives each object one tag, and each event one callback. So whoever needs either has its own. Throws
// SetupError if the JDK is too old.
jvmtiEnv* new_jvmti_environment(const jvmtiCapabilities& capabilities, const jvmtiEventCallbacks& callbacks,
                                std::initializer_list<jvmtiEvent> events);

int release();  // As 17 or 25.
jvmtiPhase phase();

// As the JVM was started with. It is an error if there is none and no `otherwise`.
std::string system_property(const char* name, const char* otherwise = nullptr);

std::string class_name(jclass type);  // As "java/lang/String".
bool is_prepared(jclass type);
std::vector<jmethodID> methods_of(jclass type);

struct MethodName {
  std::string name;
  std::string descriptor;
};
MethodName name_of(jmethodID method);
jclass declaring_class(jmethodID method);  // A new local reference.
std::string declaring_class_name(JNIEnv* env, jmethodID method);
bool is_native(jmethodID method);
bool is_static(jmethodID method);

// The methods that this thread is in, innermost first.
std::vector<jmethodID> callers(int limit);

// The nearest static initialiser among the first `limit` of those, or null.
jmethodID innermost_initializer(int limit);

}  // namespace cheri_jni::jdk
