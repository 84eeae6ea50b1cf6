#include "jvm/boundary/jvm.h"

#include <mutex>

#include "jvm/boundary/boundary.h"
#include "jvm/boundary/descriptor.h"
#include "jvm/boundary/direct_buffer.h"
#include "jvm/boundary/direct_memory.h"
#include "jvm/boundary/exports.h"
#include "jvm/boundary/failure.h"
#include "jvm/boundary/hotspot_flags.h"
#include "jvm/boundary/java_class.h"
#include "jvm/boundary/made_objects.h"
#include "jvm/boundary/owned_reference.h"
#include "jvm/boundary/unloading.h"
#include "libcheri-jni/support/fence.h"

namespace cheri_jni::boundary {
namespace {

constexpr int kFirstReleaseWhereG1Pins = 22;

void read_jvm_flags() {
  jint version = 0;
  jvm.jvmti->GetVersionNumber(&version);
  const int release = (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR;
  // Where a flag cannot be read, each default is the one that makes arrays copies.
  jvm.checks_jni = read_hotspot_flag(jvm.machine, "CheckJNICalls").value_or(true);
  jvm.largest_local_capacity = read_hotspot_number(jvm.machine, "MaxJNILocalCapacity").value_or(0);
  jvm.collector_pins =
      read_hotspot_flag(jvm.machine, "UseShenandoahGC").value_or(false) ||
      (release >= kFirstReleaseWhereG1Pins && read_hotspot_flag(jvm.machine, "UseG1GC").value_or(false));
}

// Reads the field, because the public accessors ask a SecurityManager.
jobject find_builtin_loader(JNIEnv* env, const char* name, const char* descriptor) {
  jclass loaders = find_jdk_class(env, "jdk.internal.loader.ClassLoaders");
  jfieldID field = env->GetStaticFieldID(loaders, name, descriptor);
  if (field == nullptr) {
    env->ExceptionClear();
    return nullptr;
  }
  return env->NewGlobalRef(LocalReference(env, env->GetStaticObjectField(loaders, field)).get());
}

jclass keep_class(JNIEnv* env, const LocalReference& type) {
  check_exception(env);
  return static_cast<jclass>(env->NewGlobalRef(type.get()));
}

void find_well_known_objects(JNIEnv* env) {
  jvm.jni_version = env->GetVersion();
  jvm.object = keep_class(env, LocalReference(env, env->FindClass("java/lang/Object")));
  jvm.class_class = keep_class(env, LocalReference(env, env->GetObjectClass(jvm.object)));
  JavaClass::prepare(env);
  jvm.string = find_jdk_class(env, "java.lang.String");
  jvm.throwable = find_jdk_class(env, "java.lang.Throwable");
  jvm.buffer = find_jdk_class(env, "java.nio.Buffer");
  jvm.executable = find_jdk_class(env, "java.lang.reflect.Executable");
  jvm.field = find_jdk_class(env, "java.lang.reflect.Field");
  jvm.arrays[0] = find_jdk_class(env, "[Ljava.lang.Object;");
  for (std::size_t type = 1; type < std::size(jvm.arrays); ++type) {
    jvm.arrays[type] = find_jdk_class(env, text('[', kTypeFacts[type].letter).c_str());
  }
  jvm.platform_loader =
      find_builtin_loader(env, "PLATFORM_LOADER", "Ljdk/internal/loader/ClassLoaders$PlatformClassLoader;");
  jvm.system_loader = find_builtin_loader(env, "APP_LOADER", "Ljdk/internal/loader/ClassLoaders$AppClassLoader;");
}

}  // namespace

Jvm jvm;

void on_agent_load(JavaVM* vm, jvmtiEnv* /*jvmti*/) {
  jvm.machine = vm;
  // Unsafe's natives are bound by the first Java code that runs. Only an early start lets JVMTI name them then.
  jvmtiCapabilities capabilities{};
  capabilities.can_tag_objects = 1;
  capabilities.can_get_monitor_info = 1;
  capabilities.can_generate_early_vmstart = 1;
  if (vm->GetEnv(reinterpret_cast<void**>(&jvm.jvmti), JVMTI_VERSION_11) != JNI_OK ||
      jvm.jvmti->AddCapabilities(&capabilities) != JVMTI_ERROR_NONE) {
    throw SetupError("this JVM's tool interface cannot tag objects, inspect monitors or start early");
  }
}

void prepare(JNIEnv* env) {
  static std::mutex mutex;
  static bool is_prepared = false;
  const std::lock_guard lock(mutex);
  if (is_prepared) {
    return;
  }
  try {
    prepare_fences();
    read_jvm_flags();
    find_well_known_objects(env);
    DirectBuffer::prepare(env);
    MadeObjects::prepare(env);
  } catch (const JavaThrew&) {
    env->ExceptionClear();
    throw SetupError("cannot load the JDK's classes that the JNI boundary needs");
  }
  is_prepared = true;
}

void collect_orphans(JNIEnv* env) {
  Exports::collect_all(env);
  forget_unloaded_classes(env);
  GlobalReference::delete_orphans(env);
  finish_deferred_frees(env);
}

JNIEnv* current_environment() {
  void* env = nullptr;
  return jvm.machine->GetEnv(&env, JNI_VERSION_1_8) == JNI_OK ? static_cast<JNIEnv*>(env) : nullptr;
}

// FindClass would go through the application's loader, which a SecurityManager keeps from internal packages.
jclass find_jdk_class(JNIEnv* env, const char* name) {
  return keep_class(env, JavaClass::of(env, jvm.object).load(env, name));
}

jfieldID find_optional_field(JNIEnv* env, jclass type, const char* name, const char* descriptor) {
  jfieldID field = env->GetFieldID(type, name, descriptor);
  env->ExceptionClear();
  return field;
}

jmethodID find_optional_method(JNIEnv* env, jclass type, const char* name, const char* descriptor) {
  jmethodID method = env->GetMethodID(type, name, descriptor);
  env->ExceptionClear();
  return method;
}

void check_jvmti(jvmtiError error) {
  if (error != JVMTI_ERROR_NONE) {
    fail(Reason::kUnavailable, "the JVM's tool interface failed with error ", static_cast<int>(error));
  }
}

std::string take_jvmti_string(char* allocated) {
  std::string copy(allocated);
  jvm.jvmti->Deallocate(reinterpret_cast<unsigned char*>(allocated));
  return copy;
}

std::string to_modified_utf8(JNIEnv* env, jobject string) {
  const char* bytes = env->GetStringUTFChars(static_cast<jstring>(string), nullptr);
  if (bytes == nullptr) {
    throw JavaThrew{};
  }
  std::string copy(bytes);
  env->ReleaseStringUTFChars(static_cast<jstring>(string), bytes);
  return copy;
}

}  // namespace cheri_jni::boundary
