#include "jvm/agent/java_support.h"

#include <classfile_constants.h>

#include <thread>
#include <utility>

#include "jvm/agent/agent.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

std::string take_string(char* allocated) {
  std::string result = allocated;
  the_agent.jvmti->Deallocate(reinterpret_cast<unsigned char*>(allocated));
  return result;
}

jint modifiers_of(jmethodID method) {
  jint modifiers = 0;
  check(the_agent.jvmti->GetMethodModifiers(method, &modifiers), "GetMethodModifiers");
  return modifiers;
}

}  // namespace

void check(jvmtiError error, const char* function) {
  if (error != JVMTI_ERROR_NONE) {
    throw SetupError(text("the JVM's ", function, " failed with JVMTI error ", static_cast<int>(error)));
  }
}

jvmtiEnv* new_jvmti_environment() {
  constexpr jint kJdk17 = JVMTI_VERSION_INTERFACE_JVMTI | 17 << JVMTI_VERSION_SHIFT_MAJOR;
  void* jvmti = nullptr;
  if (the_agent.vm->GetEnv(&jvmti, kJdk17) != JNI_OK) {
    throw SetupError("sandboxes need OpenJDK 17 or later, with JVMTI");
  }
  return static_cast<jvmtiEnv*>(jvmti);
}

JNIEnv* current_env() {
  void* env = nullptr;
  the_agent.vm->GetEnv(&env, JNI_VERSION_10);
  return static_cast<JNIEnv*>(env);
}

std::string system_property(const char* name, const char* otherwise) {
  char* value = nullptr;
  const jvmtiError error = the_agent.jvmti->GetSystemProperty(name, &value);
  if (error == JVMTI_ERROR_NOT_AVAILABLE && otherwise != nullptr) {
    return otherwise;
  }
  check(error, "GetSystemProperty");
  return take_string(value);
}

JNIEnv* attach_as_daemon(const char* name) {
  JavaVMAttachArgs attachment{JNI_VERSION_10, const_cast<char*>(name), nullptr};
  void* env = nullptr;
  while (the_agent.vm->AttachCurrentThreadAsDaemon(&env, &attachment) != JNI_OK) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  return static_cast<JNIEnv*>(env);
}

void sleep_as_java(std::chrono::milliseconds time) {
  static const jrawMonitorID monitor = [] {
    jrawMonitorID created = nullptr;
    check(the_agent.jvmti->CreateRawMonitor("cheri-jni sleep", &created), "CreateRawMonitor");
    return created;
  }();
  the_agent.jvmti->RawMonitorEnter(monitor);
  the_agent.jvmti->RawMonitorWait(monitor, time.count());
  the_agent.jvmti->RawMonitorExit(monitor);
}

void start_daemon(const char* name, std::chrono::milliseconds pause, std::function<void(JNIEnv*)> step) {
  std::thread([name, pause, step = std::move(step)] {
    JNIEnv* env = attach_as_daemon(name);
    while (true) {
      sleep_as_java(pause);
      try {
        step(env);
      } catch (const std::exception& error) {
        log_line(text(name, ": ", error.what()));
      }
    }
  }).detach();
}

jclass load_api_class(JNIEnv* env, const char* name) {
  const LocalFrame frame(env);
  jclass classes = env->FindClass("java/lang/Class");
  jmethodID for_name =
      env->GetStaticMethodID(classes, "forName", "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;");
  jobject found = env->CallStaticObjectMethod(classes, for_name, env->NewStringUTF(name), JNI_FALSE, nullptr);
  if (env->ExceptionCheck()) {
    throw SetupError(text("cannot load ", name, " from cheri-jni.jar"));
  }
  return static_cast<jclass>(env->NewGlobalRef(found));
}

jclass class_loading_a_library(JNIEnv* env) {
  jclass libraries = env->FindClass("jdk/internal/loader/NativeLibraries");
  jmethodID method =
      libraries == nullptr ? nullptr : env->GetStaticMethodID(libraries, "getFromClass", "()Ljava/lang/Class;");
  jobject found = method == nullptr ? nullptr : env->CallStaticObjectMethod(libraries, method);
  return take_exception(env) == nullptr ? static_cast<jclass>(found) : nullptr;
}

std::string class_name(jclass type) {
  char* allocated = nullptr;
  check(the_agent.jvmti->GetClassSignature(type, &allocated, nullptr), "GetClassSignature");
  const std::string signature = take_string(allocated);
  return signature.starts_with('L') ? signature.substr(1, signature.size() - 2) : signature;
}

bool is_prepared(jclass type) {
  jint status = 0;
  check(the_agent.jvmti->GetClassStatus(type, &status), "GetClassStatus");
  return (status & JVMTI_CLASS_STATUS_PREPARED) != 0;
}

std::vector<jmethodID> methods_of(jclass type) {
  jint count = 0;
  jmethodID* methods = nullptr;
  check(the_agent.jvmti->GetClassMethods(type, &count, &methods), "GetClassMethods");
  std::vector<jmethodID> result(methods, methods + count);
  the_agent.jvmti->Deallocate(reinterpret_cast<unsigned char*>(methods));
  return result;
}

jclass declaring_class(jmethodID method) {
  jclass declaring = nullptr;
  check(the_agent.jvmti->GetMethodDeclaringClass(method, &declaring), "GetMethodDeclaringClass");
  return declaring;
}

MethodName name_of(jmethodID method) {
  char* name = nullptr;
  char* descriptor = nullptr;
  check(the_agent.jvmti->GetMethodName(method, &name, &descriptor, nullptr), "GetMethodName");
  return {take_string(name), take_string(descriptor)};
}

bool is_native(jmethodID method) { return (modifiers_of(method) & JVM_ACC_NATIVE) != 0; }

bool is_static(jmethodID method) { return (modifiers_of(method) & JVM_ACC_STATIC) != 0; }

std::vector<jmethodID> callers(int limit) {
  std::vector<jvmtiFrameInfo> frames(limit);
  jint count = 0;
  check(the_agent.jvmti->GetStackTrace(nullptr, 0, limit, frames.data(), &count), "GetStackTrace");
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

jbyteArray to_bytes(JNIEnv* env, std::string_view bytes) {
  const auto size = static_cast<jsize>(bytes.size());
  jbyteArray array = env->ExceptionCheck() ? nullptr : env->NewByteArray(size);
  if (array != nullptr) {
    env->SetByteArrayRegion(array, 0, size, reinterpret_cast<const jbyte*>(bytes.data()));
  }
  return array;
}

jobject to_string(JNIEnv* env, std::string_view utf8) {
  jbyteArray bytes = to_bytes(env, utf8);
  jstring charset = bytes == nullptr ? nullptr : env->NewStringUTF("UTF-8");
  jclass type = charset == nullptr ? nullptr : env->GetObjectClass(charset);
  return type == nullptr
             ? nullptr
             : env->NewObject(type, env->GetMethodID(type, "<init>", "([BLjava/lang/String;)V"), bytes, charset);
}

std::string from_bytes(JNIEnv* env, jbyteArray array) {
  std::string bytes(env->GetArrayLength(array), '\0');
  env->GetByteArrayRegion(array, 0, static_cast<jsize>(bytes.size()), reinterpret_cast<jbyte*>(bytes.data()));
  return bytes;
}

jthrowable take_exception(JNIEnv* env) {
  jthrowable pending = env->ExceptionOccurred();
  if (pending != nullptr) {
    env->ExceptionClear();
  }
  return pending;
}

}  // namespace cheri_jni::agent
