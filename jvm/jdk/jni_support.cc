#include "jvm/jdk/jni_support.h"

#include <mutex>
#include <vector>

#include "jvm/jdk/modified_utf8.h"

namespace cheri_jni {
namespace {

struct OrphanedReferences {
  std::mutex mutex;
  std::vector<std::pair<jobject, Strength>> list;
};

OrphanedReferences& orphaned_references() {
  static auto* const orphans = new OrphanedReferences;
  return *orphans;
}

void delete_global(JNIEnv* env, jobject object, Strength strength) {
  if (strength == Strength::kStrong) {
    env->DeleteGlobalRef(object);
  } else {
    env->DeleteWeakGlobalRef(object);
  }
}

}  // namespace

JNIEnv* current_environment() {
  void* env = nullptr;
  return jvm.machine->GetEnv(&env, JNI_VERSION_1_8) == JNI_OK ? static_cast<JNIEnv*>(env) : nullptr;
}

void throw_java(JNIEnv* env, const char* class_name, const std::optional<std::string>& message) {
  if (const LocalReference type{env, env->FindClass(class_name)}) {
    env->ThrowNew(type.as_class(), message ? repair_modified_utf8(*message).c_str() : nullptr);
  }
  throw JavaThrew{};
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

GlobalReference::GlobalReference(JNIEnv* env, jobject object, Strength strength)
    : object_(strength == Strength::kStrong ? env->NewGlobalRef(object) : env->NewWeakGlobalRef(object)),
      strength_(strength) {
  if (object_ == nullptr) {
    fail(Reason::kLimitExceeded, "the JVM has no memory for another global reference");
  }
}

void GlobalReference::destroy() {
  if (JNIEnv* env = current_environment()) {
    delete_global(env, object_, strength_);
    return;
  }
  OrphanedReferences& orphans = orphaned_references();
  const std::lock_guard lock(orphans.mutex);
  orphans.list.emplace_back(object_, strength_);
}

void GlobalReference::delete_orphans(JNIEnv* env) {
  OrphanedReferences& orphans = orphaned_references();
  const std::lock_guard lock(orphans.mutex);
  for (const auto& [object, strength] : orphans.list) {
    delete_global(env, object, strength);
  }
  orphans.list.clear();
}

}  // namespace cheri_jni
