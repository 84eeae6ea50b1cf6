// The agent that our `java` loads when it has no -Xsandbox-jni. It makes @Sandbox methods throw, and does nothing else.
//
// It does not watch class files as the real agent does, since the JVM would then stop using its archives of classes.
#include <classfile_constants.h>
#include <dlfcn.h>
#include <jvmti.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <string>
#include <string_view>

#include "jvm/agent/annotations/class_file.h"
#include "jvm/agent/annotations/guard_field.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::guard {
namespace {

jvmtiEnv*& jvmti = jvm.jvmti;
std::atomic<bool> is_needed;

// As "java/lang/String". Empty once the JVM has ended.
std::string name_of(jclass type) {
  JvmtiArray<char> signature;
  if (jvmti->GetClassSignature(type, &signature.data, nullptr) != JVMTI_ERROR_NONE) {
    return "";
  }
  const std::string_view whole = signature.data;
  return std::string(whole.substr(1, whole.size() - 2));
}

bool is_applications(jclass type) {
  const std::string name = name_of(type);
  return !name.empty() && !name.starts_with("java/") && !name.starts_with("jdk/") && !name.starts_with("sun/");
}

// Stands for a native method of any signature.
jlong JNICALL refuse_call(JNIEnv* env) {
  jmethodID method = nullptr;
  jlocation location = 0;
  jclass declaring = nullptr;
  JvmtiArray<char> name;
  jvmti->GetFrameLocation(nullptr, 0, &method, &location);
  jvmti->GetMethodDeclaringClass(method, &declaring);
  jvmti->GetMethodName(method, &name.data, nullptr, nullptr);
  std::string message = text(name_of(declaring), '.', name.data == nullptr ? "" : name.data);
  std::ranges::replace(message, '/', '.');
  message +=
      " has @Sandbox, but this JVM has no sandboxes. Start it with -Xsandbox-jni, or with "
      "-Dorg.cherijni.unconfined=true to run the method as plain JNI.";
  // Callers often swallow this error, and fall back to other code.
  if (static std::atomic<bool> logged; !logged.exchange(true)) {
    log_line(printable(message));
  }
  if (jclass error = env->FindClass("java/lang/UnsatisfiedLinkError")) {
    env->ThrowNew(error, message.c_str());
  }
  return 0;
}

// Reads the annotations as bytes, because reflection drops those whose class the loader cannot see. Where the class
// mentions @Sandbox and they cannot be read, the answer is yes.
bool is_annotated(JNIEnv* env, jclass declaring, jmethodID method) {
  jint count = 0;
  jint size = 0;
  JvmtiArray<unsigned char> pool;
  if (jvmti->GetConstantPool(declaring, &count, &size, &pool.data) != JVMTI_ERROR_NONE) {
    return false;  // The JVM has ended, so the method will not run.
  }
  const std::string_view constants(reinterpret_cast<const char*>(pool.data), size);
  if (!agent::mentions_annotation(constants)) {
    return false;
  }
  jint modifiers = 0;
  jvmti->GetMethodModifiers(method, &modifiers);
  jobject reflected = env->ToReflectedMethod(declaring, method, (modifiers & JVM_ACC_STATIC) != 0);
  jfieldID field =
      env->ExceptionCheck() ? nullptr : env->GetFieldID(env->GetObjectClass(reflected), "annotations", "[B");
  if (field == nullptr) {
    env->ExceptionClear();
    return true;
  }
  auto* array = static_cast<jbyteArray>(env->GetObjectField(reflected, field));
  if (array == nullptr) {
    return false;
  }
  std::string annotations(env->GetArrayLength(array), '\0');
  env->GetByteArrayRegion(array, 0, static_cast<jsize>(annotations.size()),
                          reinterpret_cast<jbyte*>(annotations.data()));
  try {
    return agent::has_annotation(count, constants, annotations);
  } catch (const SetupError&) {
    return true;
  }
}

// The JVM asks this before it binds a method, whether by its symbol or for RegisterNatives.
void JNICALL on_bind(jvmtiEnv* /*jvmti*/, JNIEnv* env, jthread /*thread*/, jmethodID method, void* address,
                     void** new_address) {
  jclass declaring = nullptr;
  if (is_needed && address != reinterpret_cast<void*>(refuse_call) &&
      jvmti->GetMethodDeclaringClass(method, &declaring) == JVMTI_ERROR_NONE && is_applications(declaring) &&
      is_annotated(env, declaring, method)) {
    *new_address = reinterpret_cast<void*>(refuse_call);
  }
}

// A class that guards itself may be initialised, as its methods are refused one by one. Binding them now gives the
// cause even where no library is loaded.
void JNICALL on_class_prepared(jvmtiEnv* /*jvmti*/, JNIEnv* env, jthread /*thread*/, jclass prepared) {
  jfieldID field = is_needed && is_applications(prepared) ? agent::find_guard_field(jvmti, prepared) : nullptr;
  JvmtiArray<jmethodID> methods;
  if (field == nullptr || jvmti->GetClassMethods(prepared, &methods.count, &methods.data) != JVMTI_ERROR_NONE) {
    return;
  }
  for (jmethodID method : methods.items()) {
    jboolean is_native = JNI_FALSE;
    JvmtiArray<char> name;
    JvmtiArray<char> descriptor;
    jvmti->IsMethodNative(method, &is_native);
    if (is_native == JNI_FALSE || env->PushLocalFrame(8) != JNI_OK) {
      continue;
    }
    if (is_annotated(env, prepared, method) &&
        jvmti->GetMethodName(method, &name.data, &descriptor.data, nullptr) == JVMTI_ERROR_NONE) {
      const JNINativeMethod refusal{name.data, descriptor.data, reinterpret_cast<void*>(refuse_call)};
      env->RegisterNatives(prepared, &refusal, 1);
    }
    env->ExceptionClear();
    env->PopLocalFrame(nullptr);
  }
  env->SetStaticBooleanField(prepared, field, JNI_TRUE);
}

// Whatever its file is called, and however it was given.
bool has_real_agent() {
  link_map* object = nullptr;
  dlinfo(dlopen(nullptr, RTLD_LAZY), RTLD_DI_LINKMAP, static_cast<void*>(&object));
  for (; object != nullptr; object = object->l_next) {
    void* library = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
    if (library != nullptr && dlsym(library, "Java_org_cherijni_Sandboxes_isPresent") != nullptr) {
      return true;
    }
  }
  return false;
}

// All agents have been loaded by now, and no class of the application.
void JNICALL on_start(jvmtiEnv* /*jvmti*/, JNIEnv* /*env*/) { is_needed = !has_real_agent(); }

bool listen(JavaVM* vm) {
  jvmtiCapabilities capabilities{};
  capabilities.can_generate_native_method_bind_events = 1;
  capabilities.can_get_constant_pool = 1;
  jvmtiEventCallbacks callbacks{};
  callbacks.VMStart = on_start;
  callbacks.NativeMethodBind = on_bind;
  callbacks.ClassPrepare = on_class_prepared;
  const auto enable = [](jvmtiEvent event) {
    return jvmti->SetEventNotificationMode(JVMTI_ENABLE, event, nullptr) == JVMTI_ERROR_NONE;
  };
  return vm->GetEnv(reinterpret_cast<void**>(&jvmti), JVMTI_VERSION_1_2) == JNI_OK &&
         jvmti->AddCapabilities(&capabilities) == JVMTI_ERROR_NONE &&
         jvmti->SetEventCallbacks(&callbacks, sizeof callbacks) == JVMTI_ERROR_NONE && enable(JVMTI_EVENT_VM_START) &&
         enable(JVMTI_EVENT_NATIVE_METHOD_BIND) && enable(JVMTI_EVENT_CLASS_PREPARE);
}

}  // namespace
}  // namespace cheri_jni::guard

extern "C" JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM* vm, char* /*options*/, void* /*reserved*/) {
  if (cheri_jni::guard::jvmti != nullptr || cheri_jni::guard::listen(vm)) {
    return JNI_OK;
  }
  cheri_jni::log_line("this JVM cannot refuse @Sandbox methods. Use OpenJDK 17 or later.");
  return JNI_ERR;
}
