// What the runtime keeps for each thread that has entered a capability sandbox.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "libcheri-jni/abi/thread_block.h"
#include "libcheri-jni/capability/context.h"
#include "libcheri-jni/capability/gates.h"
#include "libcheri-jni/capability/loan_slots.h"

namespace cheri_jni::capability {

class Activation;

// Added to a Thread's `presence` while it is stopped with an instance's bounds in hand: the host is copying for it, or
// a scan has parked it.
inline constexpr std::uintptr_t kHeld = 1;

// GS points here. A Thread and its Contexts are never freed, only passed on to a later thread, so that any thread may
// look at their atomic fields at any time.
struct Thread {
  // Once before all else; more often does no harm. Throws SetupError.
  static void prepare();

  // Safe in a signal handler.
  [[clang::disable_sanitizer_instrumentation]] static Thread* current_if_any() { return own; }

  // Throws Fault.
  static Thread& current() {
    Thread* thread = current_if_any();
    return thread != nullptr ? *thread : attach();
  }

  // The list of all, through `next`.
  static Thread* first();

  // Whether it runs the instance's code, and so must be signalled to stop.
  [[nodiscard]] bool is_running(const Attention& instance) const {
    return presence.load() == reinterpret_cast<std::uintptr_t>(&instance);
  }

  // Whether it may be holding the bounds of one of the instance's objects.
  [[nodiscard]] bool is_inside(const Attention& instance) const {
    return (presence.load() & ~kHeld) == reinterpret_cast<std::uintptr_t>(&instance);
  }

  // Between a fast path's calls, `gate` stays the fast path's.
  [[nodiscard]] Gate* innermost_call() const {
    return outermost_owner->load(std::memory_order_relaxed) != nullptr ? gate : nullptr;
  }

  struct CachedThreadLocal {
    std::uint64_t life;  // Of the instance.
    Word initial_value;
    Word copy;
  };

  abi::ThreadBlock block;
  alignas(CHERI_JNI_THREAD_PRESENCE) std::atomic<std::uintptr_t> presence;  // An Attention's address, or zero.
  std::atomic<std::uint64_t> departures;                                    // Counts the times that it became zero.
  Gate* gate;                                                               // Of the innermost call, if any.
  std::uintptr_t copy_stack;                                                // Within cheri_jni_guarded_copy.
  std::atomic<bool> is_awaited;                    // A GracePeriod waits for its next departure, and wants to be told.
  std::atomic<const Attention*>* outermost_owner;  // That of `outermost_context`.

  // Calls may start between these two addresses of the native stack.
  std::uintptr_t stack_floor;
  std::uintptr_t stack_ceiling;
  Context* outermost_context;
  std::uint64_t block_is_for;  // The instance that `block` and that context are ready for, between calls; or zero.
  Activation* fast_path;       // Owned. See fast_path.h.

  std::uint64_t identity;  // Differs for each thread that has this Thread.
  std::atomic<pid_t> kernel_id;
  int retry_timer;  // The kernel's number for it, or -1. See signals.cc.
  std::array<CachedThreadLocal, 8> thread_locals;
  LoanSlots loan_slots;

  std::atomic<bool> is_taken;
  Thread* next;

 private:
  static Thread& attach();

  static void detach(void* value);

  // In static thread-local storage, so reading it calls nothing.
  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local Thread* own = nullptr;
  static inline pthread_key_t key;
};
static_assert(offsetof(Thread, presence) == CHERI_JNI_THREAD_PRESENCE);
static_assert(offsetof(Thread, departures) == CHERI_JNI_THREAD_DEPARTURES);
static_assert(offsetof(Thread, gate) == CHERI_JNI_THREAD_GATE);
static_assert(offsetof(Thread, copy_stack) == CHERI_JNI_THREAD_COPY_STACK);
static_assert(offsetof(Thread, is_awaited) == CHERI_JNI_THREAD_IS_AWAITED);
static_assert(offsetof(Thread, outermost_owner) == CHERI_JNI_THREAD_OUTERMOST_OWNER);

// The native stack that sandbox code leaves alone: HotSpot's guard and shadow zones (96 KiB), our own host calls and
// signal handlers (32 KiB), and abi::kStackRedZone.
inline constexpr std::size_t kStackReserve = (std::size_t{128} << 10) + abi::kStackRedZone;

}  // namespace cheri_jni::capability
