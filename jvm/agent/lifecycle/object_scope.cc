#include "jvm/agent/lifecycle/object_scope.h"

#include <jvmti.h>

#include <atomic>
#include <forward_list>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "jvm/agent/lifecycle/normal_end.h"
#include "jvm/agent/lifecycle/retire_list.h"
#include "jvm/jdk/introspection.h"

namespace cheri_jni::agent {
namespace {

// What an object's tag points to: a holder for each sandbox that it has called.
struct ObjectHolders {
  std::mutex mutex;
  std::forward_list<InstanceHolder> holders;
  ObjectHolders* next_collected = nullptr;

  // Those of one sandbox, or of all.
  Instances retire(const SandboxBase* sandbox = nullptr) {
    Instances instances;
    const std::lock_guard lock(mutex);
    for (InstanceHolder& holder : holders) {
      const bool is_meant = sandbox == nullptr || &holder.sandbox() == sandbox;
      if (std::shared_ptr<SandboxInstance> instance = is_meant ? holder.retire() : nullptr) {
        instances.push_back(std::move(instance));
      }
    }
    return instances;
  }
};

jvmtiEnv* tags;
std::mutex tagging_mutex;
[[clang::no_destroy]] std::unordered_set<ObjectHolders*> tagged_objects;  // Under the mutex.
std::atomic<ObjectHolders*> collected_objects;

// The JVM allows neither JNI nor blocking here.
void JNICALL on_object_collected(jvmtiEnv* /*jvmti*/, jlong tag) {
  auto* object = reinterpret_cast<ObjectHolders*>(tag);
  object->next_collected = collected_objects;
  while (!collected_objects.compare_exchange_weak(object->next_collected, object)) {
  }
}

ObjectHolders* find_holders(jobject owner) {
  jlong tag = 0;
  check_jvmti(tags->GetTag(owner, &tag));
  return reinterpret_cast<ObjectHolders*>(tag);
}

ObjectHolders& add_holders(jobject owner) {
  const std::lock_guard lock(tagging_mutex);
  if (ObjectHolders* raced = find_holders(owner)) {
    return *raced;
  }
  auto object = std::make_unique<ObjectHolders>();
  check_jvmti(tags->SetTag(owner, reinterpret_cast<jlong>(object.get())));
  tagged_objects.insert(object.get());
  return *object.release();
}

}  // namespace

void prepare_object_scope() {
  jvmtiCapabilities capabilities{};
  capabilities.can_tag_objects = 1;
  capabilities.can_generate_object_free_events = 1;
  jvmtiEventCallbacks callbacks{};
  callbacks.ObjectFree = on_object_collected;
  tags = jdk::new_jvmti_environment(capabilities, callbacks, {JVMTI_EVENT_OBJECT_FREE});
}

InstanceHolder& holder_of_object(JNIEnv* env, jobject owner, SandboxBase& sandbox) {
  env->NewLocalRef(owner);  // Keeps the object, and so the holder, even if the sandbox deletes its own reference.
  ObjectHolders* found = find_holders(owner);
  ObjectHolders& object = found != nullptr ? *found : add_holders(owner);
  const std::lock_guard lock(object.mutex);
  for (InstanceHolder& holder : object.holders) {
    if (&holder.sandbox() == &sandbox) {
      return holder;
    }
  }
  return object.holders.emplace_front(sandbox);
}

void close_object(JNIEnv* env, jobject owner) {
  if (ObjectHolders* object = find_holders(owner)) {
    for (const std::shared_ptr<SandboxInstance>& instance : object->retire()) {
      finish_if_idle(env, *instance);
    }
  }
  retire_list.free_idle(env);
}

void close_collected_objects() {
  for (ObjectHolders* next = collected_objects.exchange(nullptr); next != nullptr;) {
    const std::unique_ptr<ObjectHolders> object(next);
    next = object->next_collected;
    for (const std::shared_ptr<SandboxInstance>& instance : object->retire()) {
      allow_for_threads(*instance);
    }
    const std::lock_guard lock(tagging_mutex);
    tagged_objects.erase(object.get());
  }
}

void retire_objects_of(const SandboxBase& sandbox) {
  const std::lock_guard lock(tagging_mutex);
  for (ObjectHolders* object : tagged_objects) {
    object->retire(&sandbox);
  }
}

bool any_object_has_holders() {
  const std::lock_guard lock(tagging_mutex);
  return !tagged_objects.empty();
}

}  // namespace cheri_jni::agent
