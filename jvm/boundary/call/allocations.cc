#include "jvm/boundary/call/allocations.h"

#include <algorithm>

#include "jvm/jdk/classes.h"
#include "jvm/jdk/hotspot.h"

namespace cheri_jni::boundary {
namespace {

struct JavaHeap {
  jobject runtime;
  jmethodID total_memory;
  jmethodID free_memory;
  std::uint64_t capacity;
  std::uint64_t reserve;  // Left to the application. A sandbox that has made less than this is not to blame.
} java_heap;

std::uint64_t ask_runtime(JNIEnv* env, jmethodID question) {
  const jlong answer = env->CallLongMethod(java_heap.runtime, question);
  check_exception(env);
  return answer;
}

// Not every collector can put all that is free into one object, which matters if a failure would end the JVM.
bool has_headroom(JNIEnv* env, std::uint64_t bytes) {
  const std::uint64_t free = ask_runtime(env, java_heap.free_memory);
  const std::uint64_t total = std::max(ask_runtime(env, java_heap.total_memory), free);
  return total - free + (jdk::hotspot.exits_when_heap_is_full ? 2 * bytes : bytes) + java_heap.reserve <=
         java_heap.capacity;
}

}  // namespace

void Allocations::prepare(JNIEnv* env) {
  constexpr std::uint64_t kReservedPart = 16;
  jclass type = jdk::find_class(env, "java.lang.Runtime");
  jmethodID get = env->GetStaticMethodID(type, "getRuntime", "()Ljava/lang/Runtime;");
  check_exception(env);
  const LocalReference runtime(env, env->CallStaticObjectMethod(type, get));
  check_exception(env);
  java_heap.runtime = env->NewGlobalRef(runtime.get());
  java_heap.total_memory = find_optional_method(env, type, "totalMemory", "()J");
  java_heap.free_memory = find_optional_method(env, type, "freeMemory", "()J");
  java_heap.capacity = ask_runtime(env, find_optional_method(env, type, "maxMemory", "()J"));
  java_heap.reserve = java_heap.capacity / kReservedPart;
}

std::uint64_t Allocations::weigh(ThreadState& thread, std::uint64_t limit, std::uint64_t bytes) {
  constexpr std::uint64_t kHeaderSize = 16;
  constexpr std::uint64_t kLargestInterval = 64 << 10;
  constexpr std::uint64_t kFewestSamples = 64;
  const std::uint64_t interval = std::min(kLargestInterval, limit / kFewestSamples);
  if (bytes >= interval) {
    return bytes;
  }
  std::int64_t& countdown = thread.bytes_until_sample;
  countdown -= static_cast<std::int64_t>(bytes + kHeaderSize);
  std::uint64_t weight = 0;
  for (; countdown < 0; weight += interval) {
    countdown += static_cast<std::int64_t>(random_word() % (2 * interval));
  }
  return weight;
}

void Allocations::forget_collected(JNIEnv* env) {
  std::erase_if(objects_, [&](const Made& made) {
    const bool is_collected = made.object.is_collected(env);
    total_ -= is_collected ? made.weight : 0;
    return is_collected;
  });
}

// What the call still has a reference to is certainly alive. Only a collection tells about the rest, and forcing one is
// costly, so the rest may grow to several times the limit first.
void Allocations::require_within_limit(JNIEnv* env, std::uint64_t limit, std::uint64_t weight) {
  constexpr std::uint64_t kMostOvershoot = 16;
  const std::uint64_t tolerated =
      std::max(limit, std::min(2 * java_heap.reserve / kMostOvershoot, limit) * kMostOvershoot);
  forget_collected(env);
  Locals& locals = ThreadState::current().locals;
  std::uint64_t alive = weight;
  for (const Made& made : objects_) {
    alive += locals.find(made.handle) != nullptr ? made.weight : 0;
  }
  if (alive <= limit && total_ + weight > tolerated) {
    jvm.jvmti->ForceGarbageCollection();
    forget_collected(env);
    alive = total_ + weight;
  }
  if (alive > limit) {
    fail(Reason::kLimitExceeded, "the call's Java arrays and strings would take ", alive,
         " bytes, which is more than the sandbox's limit of ", limit, ". To allow it, raise memory=");
  }
  next_look_ = total_ + weight + std::min(limit - alive, std::max(total_, java_heap.reserve));
}

Allocations::Room Allocations::find_room(JNIEnv* env, const ContextState& context, std::uint64_t weight) {
  if (total_ + weight > next_look_) {
    require_within_limit(env, context.library.policy.limits.memory, weight);
  }
  const ResourceTable* table = context.table_if_any();
  const std::uint64_t kept = table != nullptr ? table->globals.made_bytes() : 0;
  if (kept + total_ + weight < java_heap.reserve || has_headroom(env, weight)) {
    return Room(weight);
  }
  jvm.jvmti->ForceGarbageCollection();
  forget_collected(env);
  if (kept + total_ + weight >= java_heap.reserve && !has_headroom(env, weight)) {
    fail(Reason::kLimitExceeded, "the Java heap has no room for ", weight, " more bytes");
  }
  return Room(weight);
}

void Allocations::add(JNIEnv* env, jobject made, Word handle, Room room) {
  objects_.push_back({GlobalReference(env, made, Strength::kWeak), handle, room.weight_});
  total_ += room.weight_;
}

}  // namespace cheri_jni::boundary
