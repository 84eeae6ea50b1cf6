#include "libcheri-jni/capability/activation.h"

#include <algorithm>

#include "libcheri-jni/abi/operations.h"
#include "libcheri-jni/capability/diagnosis.h"
#include "libcheri-jni/capability/image/stack_trace.h"
#include "libcheri-jni/capability/operations.h"
#include "libcheri-jni/capability/threads/signals.h"

namespace cheri_jni::capability {
namespace {

// Contexts deeper than this give their memory back as soon as they lose their owner.
constexpr unsigned kCachedContexts = 4;

}  // namespace

void Activation::claim(Context& context, std::uintptr_t stack) {
  context.prepare(instance().pointers(), instance().table().size(), instance().stack_size());
  abi::ThreadBlock& block = thread().block;
  block.instance_table = instance().table().data();
  block.slot_offset_mask = instance().table().size_bytes() - sizeof(abi::Slot);
  block.thread_table = context.table();
  block.data = instance().globals().data().data();
  block.data_stack_top = reinterpret_cast<std::uintptr_t>(context.stack().data() + context.stack().size());
  block.data_stack_limit = block.data_stack_top - instance().stack_size();
  block.local_top = 0;
  claim_prepared(context, stack);
}

inline void Activation::claim_prepared(Context& context, std::uintptr_t stack) {
  set_context(context);
  thread().block.stack_limit = stack - std::min(instance().stack_size(), stack - thread().stack_floor);
  context.owner.store(stop_flags, std::memory_order_release);
}

void Activation::nest(std::uintptr_t stack) {
  outer_block_ = thread().block;
  Context* chosen = thread().outermost_context;
  while (chosen->owner != nullptr && !chosen->serves(*stop_flags)) {
    chosen = &chosen->deeper();
  }
  if (chosen->owner == nullptr) {
    claim(*chosen, stack);
    return;
  }
  // Go on from where the instance's innermost call stands. The call nested directly in that one saved its block.
  set_context(*chosen);
  outer_in_context = chosen->innermost_call;
  const Activation* saver = this;
  while (saver->outer != outer_in_context) {
    saver = &of(*saver->outer);
  }
  thread().block = saver->outer_block_;
  thread().block.local_generation = outer_block_.local_generation;
}

void Activation::unnest() noexcept {
  outer_block_.local_generation = thread().block.local_generation;
  thread().block = outer_block_;
  const Context* cached = thread().outermost_context;
  for (unsigned depth = 1; depth < kCachedContexts && cached != &context(); ++depth) {
    cached = cached->deeper_or_null();
  }
  if (cached != &context() && outer_in_context == nullptr) {
    context().release();
  }
}

[[gnu::noinline]] void Activation::enter_slowly(std::uintptr_t stack) {
  // The thread has been between calls on the fast path, which counts on the block and the context that we now take.
  if (thread().call != outer) {
    *thread().fast_path_is_open = 0;
    thread().call = nullptr;
  }
  try {
    if (stack < thread().stack_floor || stack >= thread().stack_ceiling) {
      throw no_stack_fault();
    }
    if (outer != nullptr) {
      nest(stack);
      return;
    }
    thread().block_is_for = 0;  // A claim that fails may have replaced the table that the block names.
    claim(*thread().outermost_context, stack);
    thread().block_is_for = instance().identity();
  } catch (const Fault& fault) {
    instance().end_after(fault);
    throw;
  }
}

[[gnu::always_inline]] inline void Activation::enter() {
  // A function that needs little stack does not check it, so the reserve must be whole here. A call that returned has
  // left the block as it found it.
  const auto stack = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  if (stack >= thread().stack_floor && stack < thread().stack_ceiling && thread().call == nullptr &&
      thread().block_is_for == instance().identity()) [[likely]] {
    claim_prepared(*thread().outermost_context, stack);
  } else {
    enter_slowly(stack);
  }
  std::fill_n(thread().block.scratch, std::size(thread().block.scratch), 0);
  thread().call = this;
  context().innermost_call.store(this, std::memory_order_release);
}

[[gnu::noinline]] void Activation::leave_slowly() noexcept {
  wait_while_scanning(*stop_flags);
  if (outer_in_context == nullptr) {
    context().tidy();
  }
  if (outer != nullptr) {
    unnest();
  } else {
    thread().block_is_for = 0;
  }
  reclaim_if_awaited();
}

[[gnu::always_inline]] inline void Activation::leave() noexcept {
  thread().call = outer;
  context().innermost_call.store(outer_in_context, std::memory_order_release);
  if (outer_in_context == nullptr) {
    context().owner.store(nullptr, std::memory_order_release);
  }
  settle();
}

[[gnu::noinline]] void Activation::end_and_throw() {
  if (failure_) {
    context().wipe();  // Its locals never ended, and a signal may have landed halfway through writing a slot.
  }
  host_.end(guest_);
  failure_ ? std::rethrow_exception(failure_) : instance().throw_cause();
}

// Every failure ends the instance, so the gate turns back a call whose `begin` has thrown.
[[gnu::always_inline]] inline abi::Result Activation::run(EntryPoint function, const abi::Arguments& arguments) {
  struct Leaver {
    [[gnu::always_inline]] ~Leaver() { call.leave(); }
    Activation& call;
  };
  enter();
  const Leaver leaver{*this};
  try {
    host_.begin(guest_);
  } catch (...) {
    record_failure({});
  }
  const abi::Result result = cheri_jni_enter(this, function.value, &arguments);
  conclude();
  return result;
}

// It has no buffer for a canary to guard: the arrays in an Activation are only ever copied whole.
[[clang::no_stack_protector]] abi::Result CapabilityInstance::call(EntryPoint function, const abi::Arguments& arguments,
                                                                   Host& host) {
  return Activation(*this, Thread::current(), host).run(function, arguments);
}

// The flag does not say whose grace period it was, but that instance has a call on this thread.
[[gnu::noinline]] void Activation::reclaim_for_all() noexcept {
  thread().is_awaited = false;
  for (CallState* call = this; call != nullptr; call = call->outer) {
    of(*call).instance().heap().reclaim();
  }
}

// From a catch block, while the sandbox's frames are still on the stack.
[[gnu::noinline]] void Activation::record_failure(const arch::Registers& registers) noexcept {
  if (failure_) {
    return;
  }
  failure_ = std::current_exception();
  try {
    throw;
  } catch (Fault& fault) {
    if (fault.frames().empty()) {
      fault.set_frames(trace_stack(image, registers, entry_stack));
    }
    instance().end_after(fault);
  } catch (...) {
    instance().end_after(current_fault());
  }
}

[[gnu::noinline]] void Activation::record_failure_at(const arch::ExitFrame& frame) noexcept {
  record_failure(frame.caller());
}

[[gnu::always_inline]] inline bool Activation::on_host_call(const arch::ExitFrame& frame) noexcept {
  try {
    reclaim_if_awaited();
    if ((*stop_flags & kEnded) != 0) [[unlikely]] {
      instance().throw_cause();
    }
    const Word result = frame.operation >= CHERI_JNI_FIRST_EMBEDDER_OPERATION
                            ? host_.serve(guest_, frame.operation, frame.arguments)
                            : serve_operation(guest_, host_, frame.operation, frame.arguments);
    in_flight.store(result, std::memory_order_release);
    needs_host_to_end = !host_.is_idle || context().is_untidy();
    reclaim_if_awaited();
    return true;
  } catch (...) {
    record_failure_at(frame);
    return false;
  }
}

bool Activation::on_trap(const arch::ExitFrame& frame) noexcept {
  try {
    throw trap_fault(guest_.space, static_cast<abi::Trap>(frame.operation), frame.arguments);
  } catch (...) {
    record_failure_at(frame);
    return false;
  }
}

bool Activation::on_stop_flags(const arch::ExitFrame* frame) noexcept {
  wait_while_scanning(*stop_flags);
  try {
    reclaim_if_awaited();
    if (instance().has_ended()) {
      instance().throw_cause();
    }
    return true;
  } catch (...) {
    record_failure(frame != nullptr ? frame->caller() : arch::Registers{});
    return false;
  }
}

bool Activation::on_interrupt() noexcept {
  arch::clear_vector_state();
  try {
    if (interruption.signal.number != 0) {
      throw signal_fault(interruption.signal);
    }
    instance().throw_cause();
  } catch (...) {
    record_failure(interruption.registers);
    return false;
  }
}

extern "C" {

bool cheri_jni_on_host_call(arch::Gate* gate, const arch::ExitFrame* frame) noexcept {
  return Activation::of(*gate).on_host_call(*frame);
}

bool cheri_jni_on_trap(arch::Gate* gate, const arch::ExitFrame* frame) noexcept {
  return Activation::of(*gate).on_trap(*frame);
}

bool cheri_jni_on_stop_flags(arch::Gate* gate, const arch::ExitFrame* frame) noexcept {
  return Activation::of(*gate).on_stop_flags(frame);
}

bool cheri_jni_on_interrupt(arch::Gate* gate) noexcept { return Activation::of(*gate).on_interrupt(); }
}

}  // namespace cheri_jni::capability
