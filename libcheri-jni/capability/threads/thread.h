// What the runtime keeps for each thread that has entered a capability sandbox.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "libcheri-jni/abi/thread_block.h"
#include "libcheri-jni/capability/threads/call_state.h"
#include "libcheri-jni/capability/threads/context.h"
#include "libcheri-jni/capability/threads/loan_slots.h"
#include "libcheri-jni/support/grace_period.h"

namespace cheri_jni::capability {

inline Place place_of(const StopFlags& instance) { return reinterpret_cast<Place>(&instance); }

// The thread register points here. A Thread and its Contexts are never freed, only passed on to a later thread, so that
// any thread may look at their atomic fields at any time.
struct alignas(64) Thread {
  // Once before all else; more often does no harm. Throws SetupError.
  static void prepare();

  // Safe in a signal handler.
  [[clang::disable_sanitizer_instrumentation]] static Thread* current_if_any() { return own; }

  // Throws Fault.
  static Thread& current() {
    Thread* thread = current_if_any();
    return thread != nullptr ? *thread : attach();
  }

  template <typename Action>
  static void for_each(const Action& action) {
    all().for_each(action);
  }

  // The contexts in which the instance has calls now.
  template <typename Action>
  static void for_each_context(const StopFlags& instance, const Action& action) {
    for_each([&](const Thread& thread) {
      for (Context* context = thread.outermost_context; context != nullptr; context = context->deeper_or_null()) {
        if (context->serves(instance)) {
          action(*context);
        }
      }
    });
  }

  // Compiled code keeps a slot's contents in registers until its next host call. So memory behind a slot that was
  // revoked before this is out of the instance's hands once the period is over. A thread that the period waits for
  // finds its `is_awaited` set when it leaves, unless GracePeriod::is_over sees that first.
  static GracePeriod begin_grace_period(const StopFlags& instance);

  // Lets the signals that stop sandbox code through to the calling thread.
  static void unblock_signals();

  // Whether it runs the instance's code, and so must be signalled to stop.
  [[nodiscard]] bool is_running(const StopFlags& instance) const { return presence.place.load() == place_of(instance); }

  [[nodiscard]] CallState* innermost_call() const {
    return outermost_owner->load(std::memory_order_relaxed) != nullptr ? call : nullptr;
  }

  struct CachedThreadLocal {
    std::uint64_t life;  // Of the instance.
    Word initial_value;
    Word copy;
  };

  static inline int interrupt_signal;  // Chosen by `prepare`.

  abi::ThreadBlock block;  // First, where compiled code expects it.

  // The instance whose bounds the thread may be holding. It is marked while the thread runs none of that instance's
  // code: the host is copying for it, or a scan has stopped it.
  Presence presence;
  CallState* call;               // The innermost, if any. Between calls on the fast path, it stays `fast_path`.
  std::uintptr_t copy_stack;     // Within cheri_jni_guarded_copy.
  std::atomic<bool> is_awaited;  // See `begin_grace_period`.
  Context* const outermost_context = new Context(loan_slots);
  std::atomic<const StopFlags*>* const outermost_owner = &outermost_context->owner;

  // Calls may start between these two addresses of the native stack.
  std::uintptr_t stack_floor;
  std::uintptr_t stack_ceiling;
  std::uint64_t block_is_for;  // The instance that `block` and that context are ready for, between calls; or zero.

  // See capability/fast_path.h.
  CallState* fast_path;
  std::uint64_t* fast_path_is_open;

  std::uint64_t identity;  // Differs for each thread that has this Thread.
  std::atomic<pid_t> kernel_id;
  FaultSignal copy_signal;  // What last stopped cheri_jni_guarded_copy.
  int retry_timer;          // The kernel's number for it, or -1. See signals.cc.
  std::array<CachedThreadLocal, 8> thread_locals;
  LoanSlots loan_slots;

 private:
  static ThreadRecords<Thread>& all();
  static Thread& attach();
  static void detach(void* value);

  // In static thread-local storage, so reading it calls nothing.
  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local Thread* own = nullptr;
  static inline pthread_key_t key;
};

// The native stack that sandbox code leaves alone: HotSpot's guard and shadow zones (96 KiB), our own host calls and
// signal handlers (32 KiB), and abi::kStackRedZone.
inline constexpr std::size_t kStackReserve = (std::size_t{128} << 10) + abi::kStackRedZone;

}  // namespace cheri_jni::capability
