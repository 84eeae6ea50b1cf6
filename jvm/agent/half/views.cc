#include "jvm/agent/half/views.h"

namespace cheri_jni::agent {
namespace {

jint identity_hash(jobject object) {
  jint hash = 0;
  check_jvmti(jvm.jvmti->GetObjectHashCode(object, &hash));
  return hash;
}

}  // namespace

Views::View* Views::find(JNIEnv* env, jobject object, jint hash) {
  for (auto [each, end] = views_.equal_range(hash); each != end; ++each) {
    if (env->IsSameObject(each->second.object.get(), object)) {
      return &each->second;
    }
  }
  return nullptr;
}

void Views::add(JNIEnv* env, jobject object, Word address, Word place, std::shared_ptr<void> memory) {
  const jint hash = identity_hash(object);
  View view{{env, object, Strength::kWeak}, address, place, std::move(memory)};
  const std::lock_guard lock(mutex_);
  if (View* known = find(env, object, hash)) {
    std::swap(*known, view);
    return;
  }
  if (views_.size() >= sweep_at_) {
    std::erase_if(views_, [&](const auto& each) { return each.second.object.is_collected(env); });
    sweep_at_ = 2 * views_.size() + 16;
  }
  views_.emplace(hash, std::move(view));
}

Word Views::address_of(JNIEnv* env, jobject object, Word place) {
  const std::lock_guard lock(mutex_);
  const View* view = views_.empty() ? nullptr : find(env, object, identity_hash(object));
  return view != nullptr && view->place == place ? view->address : place;
}

}  // namespace cheri_jni::agent
