#include "jvm/agent/half/views.h"

#include "jvm/jdk/raw_access.h"

namespace cheri_jni::agent {
namespace {

// Java sees only small objects, so it has no reason of its own to collect them.
constexpr std::size_t kMuchCopying = 256 << 20;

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

void Views::add(JNIEnv* env, jobject object, Word address, Word place, std::shared_ptr<void> memory,
                std::size_t copied) {
  const jint hash = identity_hash(object);
  std::unique_lock lock(mutex_);
  View* known = find(env, object, hash);
  if (known != nullptr && known->memory.lock() == memory) {
    known->address = address;
    known->place = place;
    return;
  }
  const bool must_collect = (copied_since_collecting_ += copied) >= kMuchCopying;
  copied_since_collecting_ = must_collect ? 0 : copied_since_collecting_;
  lock.unlock();
  const LocalReference keeper = jdk::keeper_of_view(env, object, known != nullptr);
  if (must_collect) {
    jvm.jvmti->ForceGarbageCollection();
  }
  View view{{env, object, Strength::kWeak}, address, place, memory};
  Kept kept{{env, keeper.get(), Strength::kWeak}, std::move(memory)};
  lock.lock();
  if (must_collect || kept_.size() >= sweep_at_) {
    std::erase_if(views_, [&](const auto& each) { return each.second.object.is_collected(env); });
    std::erase_if(kept_, [&](const Kept& each) { return each.keeper.is_collected(env); });
    sweep_at_ = 2 * kept_.size() + 16;
  }
  kept_.push_back(std::move(kept));
  if (View* old = find(env, object, hash)) {
    std::swap(*old, view);
  } else {
    views_.emplace(hash, std::move(view));
  }
}

Word Views::address_of(JNIEnv* env, jobject object, Word place) {
  const std::lock_guard lock(mutex_);
  const View* view = views_.empty() ? nullptr : find(env, object, identity_hash(object));
  return view != nullptr && view->place == place ? view->address : place;
}

}  // namespace cheri_jni::agent
