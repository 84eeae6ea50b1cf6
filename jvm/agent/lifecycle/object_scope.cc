#include "jvm/agent/lifecycle/object_scope.h"

#include <forward_list>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "jvm/agent/lifecycle/normal_end.h"
#include "jvm/agent/lifecycle/retire_list.h"
#include "jvm/jdk/object_tags.h"

namespace cheri_jni::agent {
namespace {

// What a thread keeps of the last object that it called, since finding a tag takes a lock of the JVM's.
struct FirstHolder {
  GlobalReference object;  // Weak.
  InstanceHolder* holder;  // Good while that is alive.
};

// What an object's tag points to: a holder for each sandbox that it has called.
struct ObjectHolders {
  std::mutex mutex;
  std::forward_list<InstanceHolder> holders;
  std::shared_ptr<FirstHolder> first;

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

jdk::ObjectTags<ObjectHolders> object_tags;
std::mutex tagging_mutex;
[[clang::no_destroy]] std::unordered_set<ObjectHolders*> tagged_objects;  // Under the mutex.

ObjectHolders& add_holders(jobject owner) {
  const std::lock_guard lock(tagging_mutex);
  ObjectHolders* raced = object_tags.find(owner);
  return raced != nullptr ? *raced : **tagged_objects.insert(&object_tags.add(owner)).first;
}

const FirstHolder* last_object() { return static_cast<const FirstHolder*>(this_threads_calls->last_object.get()); }

}  // namespace

void prepare_object_scope() { object_tags.prepare(); }

bool is_last_object(JNIEnv* env, jobject owner) {
  return last_object() != nullptr && env->IsSameObject(last_object()->object.get(), owner);
}

bool is_last_objects(const InstanceHolder& holder) {
  return last_object() != nullptr && last_object()->holder == &holder;
}

// `owner` is the call's receiver, so the object, and with it the holder, lives until the call returns.
InstanceHolder& holder_of_object(JNIEnv* env, jobject owner, SandboxBase& sandbox) {
  if (is_last_object(env, owner) && &last_object()->holder->sandbox() == &sandbox) {
    return *last_object()->holder;
  }
  ObjectHolders* found = object_tags.find(owner);
  ObjectHolders& object = found != nullptr ? *found : add_holders(owner);
  const std::lock_guard lock(object.mutex);
  if (object.first == nullptr) {
    GlobalReference reference(env, owner, Strength::kWeak);
    object.first = std::make_shared<FirstHolder>(std::move(reference), &object.holders.emplace_front(sandbox));
  }
  this_threads_calls->last_object = object.first;
  for (InstanceHolder& holder : object.holders) {
    if (&holder.sandbox() == &sandbox) {
      return holder;
    }
  }
  return object.holders.emplace_front(sandbox);
}

void close_object(JNIEnv* env, jobject owner) {
  if (ObjectHolders* object = object_tags.find(owner)) {
    for (const std::shared_ptr<SandboxInstance>& instance : object->retire()) {
      finish_if_idle(env, *instance);
    }
  }
  retire_list.free_idle(env);
}

void close_collected_objects() {
  object_tags.free_collected([](ObjectHolders& object) {
    for (const std::shared_ptr<SandboxInstance>& instance : object.retire()) {
      allow_for_threads(*instance);
    }
    const std::lock_guard lock(tagging_mutex);
    tagged_objects.erase(&object);
  });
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
