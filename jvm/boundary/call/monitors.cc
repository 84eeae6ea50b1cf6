#include "jvm/boundary/call/monitors.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <mutex>
#include <thread>
#include <unordered_set>

#include "jvm/jdk/jni_support.h"
#include "jvm/jdk/versions.h"

namespace cheri_jni::boundary {
namespace {

// The JNI contexts that may keep monitors. One that is in here has not been destroyed.
std::mutex keepers_mutex;
[[clang::no_destroy]] std::unordered_set<const ContextState*> keepers;
std::atomic<bool> has_had_keepers = false;

void log_orphan(const std::string& sandbox) {
  [[clang::no_destroy]] static LogBudget budget;
  if (budget.admit(sandbox, "") == LogBudget::Verdict::kLog) {
    log_line(text("sandbox \"", printable(sandbox),
                  "\" left a monitor locked for a later call, but that instance has ended or been revoked. The monitor "
                  "has been unlocked."));
  }
}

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
                     [&](const Held& each) { return env->IsSameObject(each.object.get(), object); });
}

Monitors::Held Monitors::admit(JNIEnv* env, jobject object, std::uint64_t made_bytes, const ContextState& context,
                               std::uint32_t call) const {
  const auto is_its = [&](const Held& each) { return each.context == &context; };
  const std::uint64_t limit = context.quota.limit();
  if (held_.size() >= limit && static_cast<std::uint64_t>(std::ranges::count_if(held_, is_its)) >= limit) {
    fail(Reason::kLimitExceeded, "the sandbox holds ", limit,
         " monitors on this thread, which is its limit. To allow more, raise `references` in its policy");
  }
  std::uint64_t total = made_bytes;
  for (std::size_t index = 0; made_bytes != 0 && index < held_.size(); ++index) {
    total += is_its(held_[index]) ? held_[index].made_bytes : 0;
  }
  if (const std::uint64_t memory = context.library.policy.limits.memory; total > memory) {
    fail(Reason::kLimitExceeded,
         "the Java arrays and strings that the sandbox has made and locks would pass its limit of ", memory,
         " bytes. To allow it, raise memory=");
  }
  return {GlobalReference(env, object, Strength::kStrong), &context, context.quota.epoch(), {}, made_bytes, call};
}

jint Monitors::enter(JNIEnv* env, const Permitted<Locking>& locking, std::uint64_t made_bytes,
                     const ContextState& context, std::uint32_t call) {
  jobject object = locking.object;
  fetch_kept();
  Held wanted = admit(env, object, made_bytes, context, call);
  held_.emplace_back();  // Makes room while failing is still harmless.
  held_.pop_back();
  jint status = JNI_OK;
  if (held_.empty() || holds(env, object)) {
    status = env->MonitorEnter(object);
  } else {
    const Wait wait(env, *this, wanted.object.get());
    wait_until_free(env, object, context.instance);
    status = env->MonitorEnter(object);
  }
  if (status == JNI_OK) {
    held_.push_back(std::move(wanted));
  }
  return status;
}

jint Monitors::exit(JNIEnv* env, jobject object, const ContextState& context) {
  fetch_kept();
  for (auto each = held_.end(); each != held_.begin();) {
    --each;
    const bool is_its = each->context == &context && (each->call != 0 || each->epoch == context.quota.epoch());
    if (is_its && env->IsSameObject(each->object.get(), object)) {
      held_.erase(each);
      return env->MonitorExit(object);
    }
  }
  context.library.log.explain(
      "got an IllegalMonitorStateException from MonitorExit. A sandbox may exit only a monitor that the same instance "
      "entered on the same thread, and not one that Java entered.");
  throw_java(env, "java/lang/IllegalMonitorStateException", "current thread is not owner");
}

void Monitors::leave(JNIEnv* env, const ContextState& context, std::uint32_t call, bool may_keep) noexcept {
  if (!fetch_kept() && held_.empty()) {
    return;
  }
  bool keeps_any = false;
  std::erase_if(held_, [&](Held& each) {
    const bool is_calls = each.call == call;
    if (may_keep && is_calls) {
      each.call = 0;
      each.sandbox = context.library.policy.name;
      keeps_any = true;
    }
    const bool must_exit = !may_keep && (is_calls || (each.call == 0 && each.context == &context));
    if (must_exit) {
      env->MonitorExit(each.object.get());
    }
    return must_exit;
  });
  if (keeps_any) {
    const std::lock_guard lock(keepers_mutex);
    keepers.insert(&context);
    has_had_keepers = true;
  }
  exit_orphans(env);
}

void Monitors::exit_orphans(JNIEnv* env) noexcept {
  fetch_kept();
  const auto is_orphan = [](const Held& each) {
    const std::lock_guard lock(keepers_mutex);
    return !keepers.contains(each.context) || each.context->quota.epoch() != each.epoch ||
           each.context->instance.has_ended();
  };
  std::erase_if(held_, [&](const Held& each) {
    const bool must_exit = each.call == 0 && is_orphan(each);
    if (must_exit) {
      env->MonitorExit(each.object.get());
      log_orphan(each.sandbox);
    }
    return must_exit;
  });
  store_kept(env);
}

bool Monitors::disown(const ContextState& context) noexcept {
  if (!has_had_keepers) {
    return false;
  }
  const std::lock_guard lock(keepers_mutex);
  return keepers.erase(&context) != 0;
}

bool Monitors::fetch_kept() {
  void* stored = nullptr;
  if (!are_any_kept() || jvm.jvmti->GetThreadLocalStorage(nullptr, &stored) != JVMTI_ERROR_NONE || stored == nullptr) {
    return false;
  }
  auto& kept = *static_cast<std::vector<Held>*>(stored);
  held_.insert(held_.begin(), std::make_move_iterator(kept.begin()), std::make_move_iterator(kept.end()));
  kept.clear();
  return true;
}

// A thread's list stays, though empty, while the monitors are with a call.
void Monitors::store_kept(JNIEnv* env) {
  const auto is_kept = [](const Held& each) { return each.call == 0; };
  void* stored = nullptr;
  jvm.jvmti->GetThreadLocalStorage(nullptr, &stored);
  if (std::ranges::none_of(held_, is_kept)) {
    if (stored != nullptr && jvm.jvmti->SetThreadLocalStorage(nullptr, nullptr) == JVMTI_ERROR_NONE) {
      delete static_cast<std::vector<Held>*>(stored);
      --threads_that_keep_;
    }
    return;
  }
  if (stored == nullptr) {
    watch_thread_ends(env);
    auto made = std::make_unique<std::vector<Held>>();
    if (jvm.jvmti->SetThreadLocalStorage(nullptr, made.get()) != JVMTI_ERROR_NONE) {
      return;  // The JVM is ending.
    }
    stored = made.release();
    ++threads_that_keep_;
  }
  for (Held& each : held_) {
    if (is_kept(each)) {
      static_cast<std::vector<Held>*>(stored)->push_back(std::move(each));
    }
  }
  std::erase_if(held_, is_kept);
}

// HotSpot leaves the monitors of a thread that has ended locked for ever.
void Monitors::watch_thread_ends(JNIEnv* env) {
  jdk::watch_thread_end(env, [](jvmtiEnv* /*jvmti*/, JNIEnv* ending, jthread /*thread*/) {
    Monitors last;
    last.fetch_kept();
    for (; !last.held_.empty(); last.held_.pop_back()) {
      ending->MonitorExit(last.held_.back().object.get());
    }
    last.store_kept(ending);
  });
}

}  // namespace cheri_jni::boundary
