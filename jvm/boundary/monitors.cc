#include "jvm/boundary/monitors.h"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>

#include "jvm/boundary/failure.h"
#include "jvm/boundary/jvm.h"

namespace cheri_jni::boundary {
namespace {

// False also where the JVM cannot tell, as when a virtual thread is the owner.
bool is_another_threads(JNIEnv* env, jobject object) {
  if (env->PushLocalFrame(1) != JNI_OK) {
    throw JavaThrew{};
  }
  jvmtiMonitorUsage usage{};
  jthread self = nullptr;
  const bool answer = jvm.jvmti->GetObjectMonitorUsage(object, &usage) == JVMTI_ERROR_NONE && usage.owner != nullptr &&
                      jvm.jvmti->GetCurrentThread(&self) == JVMTI_ERROR_NONE && !env->IsSameObject(usage.owner, self);
  jvm.jvmti->Deallocate(reinterpret_cast<unsigned char*>(usage.waiters));
  jvm.jvmti->Deallocate(reinterpret_cast<unsigned char*>(usage.notify_waiters));
  env->PopLocalFrame(nullptr);
  return answer;
}

// Each look stops the JVM for a moment, so they grow rarer.
void wait_until_free(JNIEnv* env, jobject object, const Instance& instance) {
  constexpr std::chrono::microseconds kLongestPause{20'000};
  for (std::chrono::microseconds pause{50}; is_another_threads(env, object);
       pause = std::min(2 * pause, kLongestPause)) {
    if (instance.has_ended()) {
      throw InstanceEnded{};
    }
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace

// A thread that holds some monitors and wants another. Only such threads can be in a cycle. Its list of monitors does
// not change meanwhile, so other threads may read it.
class Monitors::Wait {
 public:
  Wait(JNIEnv* env, const Monitors& waiter, jobject wanted) : waiter_(waiter), wanted_(wanted) {
    const std::lock_guard lock(mutex_);
    // Each wait was checked in this way, so the chain has no cycle of its own.
    for (const Wait* link = this; (link = holder_of(env, link->wanted_)) != nullptr;) {
      if (waiter.holds(env, link->wanted_)) {
        fail(Reason::kJniMisuse, "entering this monitor would deadlock with another thread in a sandbox");
      }
    }
    all_.push_back(this);
  }
  Wait(const Wait&) = delete;
  ~Wait() {
    const std::lock_guard lock(mutex_);
    std::erase(all_, this);
  }

 private:
  static const Wait* holder_of(JNIEnv* env, jobject object) {
    const auto found =
        std::find_if(all_.begin(), all_.end(), [&](auto* each) { return each->waiter_.holds(env, object); });
    return found == all_.end() ? nullptr : *found;
  }

  static inline std::mutex mutex_;
  [[clang::no_destroy]] static inline std::vector<const Wait*> all_;

  const Monitors& waiter_;
  jobject wanted_;
};

bool Monitors::holds(JNIEnv* env, jobject object) const {
  return std::any_of(held_.rbegin(), held_.rend(),
                     [&](const auto& each) { return env->IsSameObject(each.get(), object); });
}

jint Monitors::enter(JNIEnv* env, jobject object, const Instance& instance) {
  GlobalReference wanted(env, object, Strength::kStrong);
  held_.emplace_back();  // Makes room while failing is still harmless.
  held_.pop_back();
  jint status = JNI_OK;
  if (held_.empty() || holds(env, object)) {
    status = env->MonitorEnter(object);
  } else {
    const Wait wait(env, *this, wanted.get());
    wait_until_free(env, object, instance);
    status = env->MonitorEnter(object);
  }
  if (status == JNI_OK) {
    held_.push_back(std::move(wanted));
  }
  return status;
}

jint Monitors::exit(JNIEnv* env, jobject object, std::size_t first) {
  for (auto each = held_.end(); each != held_.begin() + static_cast<std::ptrdiff_t>(first);) {
    if (env->IsSameObject((--each)->get(), object)) {
      held_.erase(each);
      return env->MonitorExit(object);
    }
  }
  fail(Reason::kJniMisuse, "this call did not enter that monitor");
}

void Monitors::exit_all(JNIEnv* env, std::size_t first) {
  for (; held_.size() > first; held_.pop_back()) {
    env->MonitorExit(held_.back().get());
  }
}

}  // namespace cheri_jni::boundary
