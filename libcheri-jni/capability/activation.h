// Entering and leaving one call into a capability sandbox. The chain of these on a thread is the paper's trusted stack.
#pragma once

#include <exception>

#include "libcheri-jni/capability/capability_guest.h"
#include "libcheri-jni/capability/threads/call_state.h"
#include "libcheri-jni/support/fence.h"

namespace cheri_jni::capability {

// Lives on the native stack, above the sandbox's frames, unless the fast path keeps it. No pointer in a sandbox names
// it.
class Activation : public CallState {
 public:
  Activation(CapabilityInstance& instance, Thread& thread, Host& host)
      : CallState(instance.stop_flags(), instance.image(), thread.innermost_call()),
        guest_(instance, thread, in_flight),
        host_(host) {}
  Activation(const Activation&) = delete;
  Activation& operator=(const Activation&) = delete;

  static Activation& of(arch::Gate& gate) { return static_cast<Activation&>(gate); }

  abi::Result run(EntryPoint function, const abi::Arguments& arguments);

  // For the gates. Each says whether the sandbox may go on; if not, `run` throws.
  bool on_host_call(const arch::ExitFrame& frame) noexcept;
  bool on_trap(const arch::ExitFrame& frame) noexcept;
  bool on_stop_flags(const arch::ExitFrame* frame) noexcept;
  bool on_interrupt() noexcept;

 protected:
  [[nodiscard]] CapabilityInstance& instance() const { return guest_.space.instance; }
  [[nodiscard]] Thread& thread() const { return guest_.thread; }
  [[nodiscard]] Context& context() const { return *guest_.space.context; }
  void set_context(Context& context) { guest_.space.context = &context; }

  // Once the sandbox has returned, or been abandoned.
  void conclude() {
    if (instance().has_ended()) [[unlikely]] {
      end_and_throw();
    }
    host_.end(guest_);
  }

  // Once the call can no longer be found. Either a scan that begins now does not find it, or we see the scan and stay
  // until it has done with us.
  void settle() noexcept {
    light_fence();
    if (*stop_flags != 0 || outer != nullptr || context().is_untidy() || thread().is_awaited) [[unlikely]] {
      leave_slowly();
    }
  }

 private:
  void enter();
  void enter_slowly(std::uintptr_t stack);
  void claim(Context& context, std::uintptr_t stack);
  void claim_prepared(Context& context, std::uintptr_t stack);
  void nest(std::uintptr_t stack);

  void leave() noexcept;
  void leave_slowly() noexcept;
  void unnest() noexcept;

  void reclaim_if_awaited() noexcept {
    if (thread().is_awaited.load(std::memory_order_relaxed)) [[unlikely]] {
      reclaim_for_all();
    }
  }
  void reclaim_for_all() noexcept;

  void record_failure(const arch::Registers& registers) noexcept;
  void record_failure_at(const arch::ExitFrame& frame) noexcept;
  [[noreturn]] void end_and_throw();

  CapabilityGuest guest_;
  Host& host_;
  std::exception_ptr failure_;
  abi::ThreadBlock outer_block_;  // Set only in a nested call, as every call would pay for it.
};

}  // namespace cheri_jni::capability
