#include "jvm/agent/half/allocations.h"

#include <mutex>
#include <optional>
#include <shared_mutex>
#include <unordered_map>

#include "jvm/agent/half/class_traits.h"
#include "jvm/agent/half/learning.h"
#include "jvm/agent/half/membership.h"
#include "jvm/jdk/direct_memory.h"
#include "jvm/jdk/introspection.h"
#include "jvm/jdk/raw_access.h"

namespace cheri_jni::agent {
namespace {

constexpr int kMostAllocationFrames = 32;
constexpr std::size_t kMostKnownCallers = 8192;

struct Caller {
  bool is_relay;
  bool makes_buffers;
  std::weak_ptr<ClassGroup> group;
};

std::shared_mutex callers_mutex;
[[clang::no_destroy]] std::unordered_map<jmethodID, Caller> known_callers;  // The JVM gives no ID to a second method.

Caller caller_for(JNIEnv* env, jmethodID method) {
  {
    const std::shared_lock lock(callers_mutex);
    if (const auto found = known_callers.find(method); found != known_callers.end()) {
      return found->second;
    }
  }
  const LocalReference type(env, jdk::declaring_class(method));
  const std::string name = jdk::class_name(type.as_class());
  Caller caller{jdk::relays_allocations(name),
                name.starts_with("java/nio/") || name.find("/foreign/") != std::string::npos,
                group_of(env, type.as_class(), true)};
  const std::lock_guard lock(callers_mutex);
  if (known_callers.size() >= kMostKnownCallers) {
    known_callers.clear();
  }
  return known_callers[method] = caller;
}

// The sandbox sees all of a pool. So a half that never uses an address keeps its buffers, and lends them one by one.
JavaHalf::Region pool_of(JNIEnv* env, ClassGroup& group, bool is_for_buffer) {
  if ((group.traits & kUsesAddresses) == 0 || !group.half->has_classes()) {
    return nullptr;
  }
  if (!is_for_buffer) {
    join_half_of_callers(env, group.half);
  }
  return JavaHalf::numbered(group.half->number())->pool(env);
}

JavaHalf::Region choose_pool(JNIEnv* env) noexcept {
  try {
    bool is_for_buffer = false;
    for (jmethodID method : jdk::callers(kMostAllocationFrames)) {
      const Caller caller = caller_for(env, method);
      if (!caller.is_relay) {
        const std::shared_ptr<ClassGroup> group = caller.group.lock();
        return group == nullptr ? nullptr : pool_of(env, *group, is_for_buffer);
      }
      is_for_buffer |= caller.makes_buffers;
    }
  } catch (...) {
    env->ExceptionClear();
    static std::atomic<bool> has_said = false;
    if (jdk::phase() == JVMTI_PHASE_LIVE && !has_said.exchange(true)) {
      log_line(text("cannot give a Java half memory that its sandbox would see: ", current_fault().what()));
    }
  }
  return nullptr;
}

}  // namespace

void direct_allocations() { jdk::set_pool_chooser(choose_pool); }

}  // namespace cheri_jni::agent
