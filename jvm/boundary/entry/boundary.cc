#include "jvm/boundary/boundary.h"

#include <mutex>

#include "jvm/boundary/call/allocations.h"
#include "jvm/boundary/entry/unloading.h"
#include "jvm/boundary/resources/exports.h"
#include "jvm/jdk/classes.h"
#include "jvm/jdk/direct_buffer.h"
#include "jvm/jdk/hotspot.h"
#include "jvm/jdk/versions.h"
#include "libcheri-jni/support/fence.h"

namespace cheri_jni::boundary {

void on_agent_load(JavaVM* vm) {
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

void* on_native_bind(JNIEnv* /*env*/, jmethodID method, void* address) {
  return jdk::wrap_if_memory_native(method, address);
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
    jdk::read_hotspot_flags();
    jdk::jni_version = env->GetVersion();
    jdk::prepare_classes(env);
    jdk::DirectBuffer::prepare(env);
    Allocations::prepare(env);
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
  jdk::finish_deferred_frees(env);
}

}  // namespace cheri_jni::boundary
