#include "jvm/agent/restart/caches.h"

#include <algorithm>
#include <utility>

#include "jvm/jdk/classes.h"

namespace cheri_jni::agent {
namespace {

// A version of the library that lacks it, or has not used it, has nothing to clear.
void clear_map(JNIEnv* env, jobject loader, const std::string& name) try {
  const std::size_t dot = name.rfind('.');
  const LocalReference owner = jdk::load_class(env, loader, name.substr(0, dot));
  if ((jdk::status_of(owner.as_class()) & JVMTI_CLASS_STATUS_INITIALIZED) == 0) {
    return;
  }
  jfieldID field = env->GetStaticFieldID(owner.as_class(), name.c_str() + dot + 1, "Ljava/util/Map;");
  check_exception(env);
  static jclass map_class = jdk::find_class(env, "java.util.Map");
  if (const LocalReference map(env, env->GetStaticObjectField(owner.as_class(), field)); map) {
    env->CallVoidMethod(map.get(), env->GetMethodID(map_class, "clear", "()V"));
    check_exception(env);
  }
} catch (const JavaThrew&) {
  env->ExceptionClear();
}

}  // namespace

void Caches::note_call(JNIEnv* env, const BoundMethod& method) {
  const Profile* profile = method.role().profile;
  const std::lock_guard lock(mutex_);
  if (profile == nullptr || profile->caches.empty() || std::ranges::count(halves_, profile, &Half::profile) != 0) {
    return;
  }
  const LocalReference type(env, jdk::declaring_class(method.id()));
  const std::string name = jdk::class_name(type.as_class());
  for (const std::string& package : profile->packages) {
    if (const std::size_t at = name.find(package); at != std::string::npos) {
      std::string prefix = name.substr(0, at);
      std::ranges::replace(prefix, '/', '.');
      halves_.push_back({profile, prefix, GlobalReference(env, type.get(), Strength::kWeak)});
      return;
    }
  }
}

void Caches::hand_over_to(JNIEnv* env, const SandboxInstance& starting) {
  const SandboxInstance* last = (std::lock_guard(mutex_), filler_);
  clear_for(env, last);
  const std::lock_guard lock(mutex_);
  filler_ = &starting;
}

// A class loader may run any code, so the lock is not held for that.
void Caches::clear_for(JNIEnv* env, const SandboxInstance* ended) {
  const ExceptionSetAside set_aside(env);
  std::vector<std::pair<LocalReference, std::string>> maps;
  std::unique_lock lock(mutex_);
  if (ended == nullptr || ended != filler_) {
    return;
  }
  filler_ = nullptr;
  for (const Half& half : halves_) {
    for (const std::string& name : half.profile->caches) {
      maps.emplace_back(LocalReference(env, env->NewLocalRef(half.member.get())), half.prefix + name);
    }
  }
  lock.unlock();
  for (const auto& [member, name] : maps) {
    if (member) {
      clear_map(env, jdk::loader_of(env, member.as_class()).get(), name);
    }
  }
}

}  // namespace cheri_jni::agent
