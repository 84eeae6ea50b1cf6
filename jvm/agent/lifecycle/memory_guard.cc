#include "jvm/agent/lifecycle/memory_guard.h"

#include <algorithm>
#include <thread>

#include "jvm/agent/lifecycle/sandbox.h"
#include "libcheri-jni/support/control_groups.h"
#include "libcheri-jni/support/once.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

// About what a thread that does nothing else can bring into memory.
constexpr std::uint64_t kGrowthPerMillisecond = 2 << 20;
constexpr std::uint64_t kShortestPause = 5;
constexpr std::uint64_t kLongestPause = 1000;

// What may still be taken between two looks, and while a sandbox dies.
std::uint64_t margin_of(std::uint64_t limit) { return std::max<std::uint64_t>(limit / 32, 32 << 20); }

// One that has been ended stays the largest until its memory is free, so no other is ended meanwhile. Says whether any
// is large enough to matter.
bool end_largest_instance(std::uint64_t limit) {
  std::shared_ptr<SandboxInstance> largest;
  std::uint64_t most = std::max(limit / 16, margin_of(limit));
  for (const std::shared_ptr<SandboxInstance>& instance : SandboxInstance::all()) {
    const std::uint64_t used = instance->sandbox().policy().has_default_memory ? instance->measure().usage.memory : 0;
    if (used >= most) {
      most = used;
      largest = instance;
    }
  }
  if (largest != nullptr) {
    largest->fail({Reason::kLimitExceeded, text("it was the largest sandbox, with ", most,
                                                " bytes, when the container had nearly used its limit of ", limit,
                                                " bytes. Raise that limit, or set memory=")});
    // Its memory is freed once it has been replaced, which must not wait for the next call.
    static_cast<Sandbox&>(largest->sandbox()).global.renew();
  }
  return largest != nullptr;
}

// Not a Java thread, so that it needs no memory of Java's.
[[noreturn]] void run_memory_guard(const MemoryBudget& budget) {
  constexpr std::uint64_t kPauseWhileFutile = 50;
  pthread_setname_np(pthread_self(), "cheri-jni-mem");
  while (true) {
    std::uint64_t pause = kLongestPause;
    try {
      const auto [limit, left] = budget.room();
      if (left >= margin_of(limit)) {
        pause = std::clamp((left - margin_of(limit)) / kGrowthPerMillisecond, kShortestPause, kLongestPause);
      } else {
        pause = end_largest_instance(limit) ? kShortestPause : kPauseWhileFutile;
      }
    } catch (const std::exception& error) {
      log_line(text("watching the container's memory: ", error.what()));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(pause));
  }
}

}  // namespace

void guard_memory(const Policy& policy) {
  static Once once;
  if (policy.has_default_memory) {
    once.run([] {
      if (const MemoryBudget budget; budget.limit() != MemoryBudget::kUnlimited) {
        std::thread(run_memory_guard, budget).detach();
      }
    });
  }
}

}  // namespace cheri_jni::agent
