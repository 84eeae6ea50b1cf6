#include "jvm/jdk/introspection.h"

#include <classfile_constants.h>

#include <string_view>

#include "jvm/jdk/classes.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/fault.h"

namespace cheri_jni::jdk {
namespace {

jint modifiers_of(jmethodID method) {
  jint modifiers = 0;
  check_jvmti(jvm.jvmti->GetMethodModifiers(method, &modifiers));
  return modifiers;
}

}  // namespace

jvmtiEnv* new_jvmti_environment(const jvmtiCapabilities& capabilities, const jvmtiEventCallbacks& callbacks,
                                std::initializer_list<jvmtiEvent> events) {
  constexpr jint kJdk17 = JVMTI_VERSION_INTERFACE_JVMTI | 17 << JVMTI_VERSION_SHIFT_MAJOR;
  jvmtiEnv* environment = nullptr;
  if (jvm.machine->GetEnv(reinterpret_cast<void**>(&environment), kJdk17) != JNI_OK) {
    throw SetupError("sandboxes need OpenJDK 17 or later, with JVMTI");
  }
  check_jvmti(environment->AddCapabilities(&capabilities));
  check_jvmti(environment->SetEventCallbacks(&callbacks, sizeof callbacks));
  for (const jvmtiEvent event : events) {
    check_jvmti(environment->SetEventNotificationMode(JVMTI_ENABLE, event, nullptr));
  }
  return environment;
}

int release() {
  jint version = 0;
  check_jvmti(jvm.jvmti->GetVersionNumber(&version));
  return (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR;
}

jvmtiPhase phase() {
  jvmtiPhase current = JVMTI_PHASE_ONLOAD;
  if (jvm.jvmti != nullptr) {
    jvm.jvmti->GetPhase(&current);
  }
  return current;
}

std::string system_property(const char* name, const char* otherwise) {
  JvmtiArray<char> value;
  const jvmtiError error = jvm.jvmti->GetSystemProperty(name, &value.data);
  if (error == JVMTI_ERROR_NOT_AVAILABLE && otherwise != nullptr) {
    return otherwise;
  }
  check_jvmti(error);
  return value.data;
}

std::string class_name(jclass type) {
  JvmtiArray<char> allocated;
  check_jvmti(jvm.jvmti->GetClassSignature(type, &allocated.data, nullptr));
  const std::string_view signature = allocated.data;
  return std::string(signature.starts_with('L') ? signature.substr(1, signature.size() - 2) : signature);
}

bool is_prepared(jclass type) { return (status_of(type) & JVMTI_CLASS_STATUS_PREPARED) != 0; }

std::vector<jmethodID> methods_of(jclass type) {
  JvmtiArray<jmethodID> methods;
  check_jvmti(jvm.jvmti->GetClassMethods(type, &methods.count, &methods.data));
  return {methods.items().begin(), methods.items().end()};
}

MethodName name_of(jmethodID method) {
  JvmtiArray<char> name;
  JvmtiArray<char> descriptor;
  check_jvmti(jvm.jvmti->GetMethodName(method, &name.data, &descriptor.data, nullptr));
  return {name.data, descriptor.data};
}

jclass declaring_class(jmethodID method) {
  jclass declaring = nullptr;
  check_jvmti(jvm.jvmti->GetMethodDeclaringClass(method, &declaring));
  return declaring;
}

std::string declaring_class_name(JNIEnv* env, jmethodID method) {
  return class_name(LocalReference(env, declaring_class(method)).as_class());
}

bool is_native(jmethodID method) { return (modifiers_of(method) & JVM_ACC_NATIVE) != 0; }

bool is_static(jmethodID method) { return (modifiers_of(method) & JVM_ACC_STATIC) != 0; }

std::vector<jmethodID> callers(int limit) {
  std::vector<jvmtiFrameInfo> frames(limit);
  jint count = 0;
  check_jvmti(jvm.jvmti->GetStackTrace(nullptr, 0, limit, frames.data(), &count));
  std::vector<jmethodID> methods(count);
  for (jint index = 0; index < count; ++index) {
    methods[index] = frames[index].method;
  }
  return methods;
}

jmethodID innermost_initializer(int limit) {
  for (jmethodID caller : callers(limit)) {
    if (name_of(caller).name == "<clinit>") {
      return caller;
    }
  }
  return nullptr;
}

}  // namespace cheri_jni::jdk
