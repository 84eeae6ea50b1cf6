#include "jvm/agent/object_scope.h"

#include <jvmti.h>

#include <atomic>
#include <forward_list>
#include <mutex>
#include <utility>
#include <vector>

#include "jvm/agent/graveyard.h"
#include "jvm/agent/java_support.h"
#include "jvm/agent/normal_end.h"

namespace cheri_jni::agent {
namespace {

// What an object's tag points to: a seat for each sandbox class that it has called.
struct ObjectSeats {
  std::mutex mutex;
  std::forward_list<Seat> seats;
  ObjectSeats* next_collected = nullptr;

  std::vector<std::shared_ptr<Cell>> vacate() {
    std::vector<std::shared_ptr<Cell>> cells;
    const std::lock_guard lock(mutex);
    for (Seat& seat : seats) {
      if (std::shared_ptr<Cell> cell = seat.vacate()) {
        cells.push_back(std::move(cell));
      }
    }
    return cells;
  }
};

jvmtiEnv* tags;  // Of its own, as each environment gives an object only one tag.
std::mutex tagging_mutex;
std::atomic<std::size_t> tagged_objects;
std::atomic<ObjectSeats*> collected_objects;

// The JVM allows neither JNI nor blocking here.
void JNICALL on_object_collected(jvmtiEnv* /*jvmti*/, jlong tag) {
  auto* object = reinterpret_cast<ObjectSeats*>(tag);
  object->next_collected = collected_objects;
  while (!collected_objects.compare_exchange_weak(object->next_collected, object)) {
  }
}

ObjectSeats* find_seats(jobject owner) {
  jlong tag = 0;
  check(tags->GetTag(owner, &tag), "GetTag");
  return reinterpret_cast<ObjectSeats*>(tag);
}

ObjectSeats& add_seats(jobject owner) {
  const std::lock_guard lock(tagging_mutex);
  if (ObjectSeats* raced = find_seats(owner)) {
    return *raced;
  }
  auto object = std::make_unique<ObjectSeats>();
  check(tags->SetTag(owner, reinterpret_cast<jlong>(object.get())), "SetTag");
  ++tagged_objects;
  return *object.release();
}

}  // namespace

void prepare_object_scope() {
  tags = new_jvmti_environment();
  jvmtiCapabilities capabilities{};
  capabilities.can_tag_objects = 1;
  capabilities.can_generate_object_free_events = 1;
  check(tags->AddCapabilities(&capabilities), "AddCapabilities");
  jvmtiEventCallbacks callbacks{};
  callbacks.ObjectFree = on_object_collected;
  check(tags->SetEventCallbacks(&callbacks, sizeof callbacks), "SetEventCallbacks");
  check(tags->SetEventNotificationMode(JVMTI_ENABLE, JVMTI_EVENT_OBJECT_FREE, nullptr), "SetEventNotificationMode");
}

Seat& seat_of_object(JNIEnv* env, jobject owner, Sandbox& sandbox) {
  env->NewLocalRef(owner);  // Keeps the object, and so the seat, even if the sandbox deletes its own reference.
  ObjectSeats* found = find_seats(owner);
  ObjectSeats& object = found != nullptr ? *found : add_seats(owner);
  const std::lock_guard lock(object.mutex);
  for (Seat& seat : object.seats) {
    if (&seat.sandbox() == &sandbox) {
      return seat;
    }
  }
  return object.seats.emplace_front(sandbox, nullptr);
}

void close_object(JNIEnv* env, jobject owner) {
  if (ObjectSeats* object = find_seats(owner)) {
    for (const std::shared_ptr<Cell>& cell : object->vacate()) {
      finish_if_idle(env, *cell);
    }
  }
  reap(env);
}

void close_collected_objects() {
  for (ObjectSeats* next = collected_objects.exchange(nullptr); next != nullptr;) {
    const std::unique_ptr<ObjectSeats> object(next);
    next = object->next_collected;
    for (const std::shared_ptr<Cell>& cell : object->vacate()) {
      cell->allow_for_threads();
    }
    --tagged_objects;
  }
}

bool any_object_has_seats() { return tagged_objects != 0; }

}  // namespace cheri_jni::agent
