#include "jvm/boundary/owned_reference.h"

#include <mutex>
#include <vector>

#include "jvm/boundary/failure.h"
#include "jvm/boundary/jvm.h"

namespace cheri_jni::boundary {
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

}  // namespace cheri_jni::boundary
