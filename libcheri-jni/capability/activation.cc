// Entering and leaving a call, and turning what goes wrong in it into a Fault.
#include "libcheri-jni/capability/activation.h"

#include <algorithm>
#include <new>

#include "libcheri-jni/abi/operations.h"
#include "libcheri-jni/capability/diagnosis.h"
#include "libcheri-jni/capability/signals.h"

namespace cheri_jni::capability {
namespace {

// Contexts deeper than this give their memory back as soon as they lose their owner.
constexpr unsigned kCachedContexts = 4;

Registers caller_of(const ExitFrame& frame) {
  return {frame.return_address - 1, reinterpret_cast<std::uintptr_t>(&frame + 1), frame.frame_pointer};
}

}  // namespace

void Activation::claim(Context& context, std::uintptr_t stack) {
  context.prepare(instance_.stack_size());
  abi::ThreadBlock& block = thread_.block;
  block.instance_table = instance_.table();
  block.thread_table = context.table();
  block.data = instance_.globals().data().data();
  block.data_stack_top = reinterpret_cast<std::uintptr_t>(context.stack().data() + context.stack().size());
  block.data_stack_limit = block.data_stack_top - instance_.stack_size();
  block.local_top = 0;
  claim_prepared(context, stack);
}

inline void Activation::claim_prepared(Context& context, std::uintptr_t stack) {
  context_ = &context;
  thread_.block.stack_limit = stack - std::min(instance_.stack_size(), stack - thread_.stack_floor);
  context.owner.store(attention, std::memory_order_release);
}

void Activation::nest(std::uintptr_t stack) {
  outer_block_ = thread_.block;
  Context* context = thread_.outermost_context;
  while (context->owner != nullptr && !context->serves(*attention)) {
    context = &context->deeper();
  }
  if (context->owner == nullptr) {
    claim(*context, stack);
    return;
  }
  // Go on from where the instance's innermost call stands. The call nested directly in that one saved its block.
  context_ = context;
  outer_in_context_ = context->innermost_gate;
  const Activation* saver = this;
  while (saver->outer_ != outer_in_context_) {
    saver = &of(*saver->outer_);
  }
  thread_.block = saver->outer_block_;
  thread_.block.local_generation = outer_block_.local_generation;
}

void Activation::unnest() noexcept {
  outer_block_.local_generation = thread_.block.local_generation;
  thread_.block = outer_block_;
  const Context* cached = thread_.outermost_context;
  for (unsigned depth = 1; depth < kCachedContexts && cached != context_; ++depth) {
    cached = cached->deeper_or_null();
  }
  if (cached != context_ && outer_in_context_ == nullptr) {
    context_->release();
  }
}

[[gnu::noinline]] void Activation::enter_slowly(std::uintptr_t stack) {
  try {
    if (stack < thread_.stack_floor || stack >= thread_.stack_ceiling) {
      throw no_stack_fault();
    }
    if (outer_ != nullptr) {
      nest(stack);
      return;
    }
    claim(*thread_.outermost_context, stack);
    thread_.block_is_for = instance_.identity();
  } catch (const Fault& fault) {
    instance_.end_after(fault);
    throw;
  }
}

[[gnu::always_inline]] inline void Activation::enter() {
  // A function that needs little stack does not check it, so the reserve must be whole here. A call that returned has
  // left the block as it found it.
  const auto stack = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  if (stack >= thread_.stack_floor && stack < thread_.stack_ceiling && outer_ == nullptr &&
      thread_.block_is_for == instance_.identity()) [[likely]] {
    claim_prepared(*thread_.outermost_context, stack);
  } else {
    enter_slowly(stack);
  }
  std::fill_n(thread_.block.scratch, std::size(thread_.block.scratch), 0);
  thread_.gate = this;
  context_->innermost_gate.store(this, std::memory_order_release);
}

[[gnu::noinline]] void Activation::leave_slowly() noexcept {
  wait_while_scanning(*attention);
  if (outer_in_context_ == nullptr) {
    context_->tidy();
  }
  if (outer_ != nullptr) {
    unnest();
  } else {
    thread_.block_is_for = 0;
  }
  reclaim_if_awaited();
}

[[gnu::always_inline]] inline void Activation::leave() noexcept {
  thread_.gate = outer_;
  context_->innermost_gate.store(outer_in_context_, std::memory_order_release);
  if (outer_in_context_ == nullptr) {
    context_->owner.store(nullptr, std::memory_order_release);
  }
  settle();
}

[[gnu::noinline]] void Activation::end_and_throw() {
  if (failure_) {
    context_->wipe();  // Its locals never ended, and a signal may have landed halfway through writing a slot.
  }
  host_.end(*this);
  failure_ ? std::rethrow_exception(failure_) : instance_.throw_cause();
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
    host_.begin(*this);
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
  return Activation(*this, host).run(function, arguments);
}

// The flag does not say whose grace period it was, but that instance has a call on this thread.
[[gnu::noinline]] void Activation::reclaim_for_all() noexcept {
  thread_.is_awaited = false;
  for (Gate* gate = this; gate != nullptr; gate = of(*gate).outer_) {
    of(*gate).instance_.heap().reclaim();
  }
}

// From a catch block, while the sandbox's frames are still on the stack.
[[gnu::noinline]] void Activation::record_failure(const Registers& registers) noexcept {
  if (failure_) {
    return;
  }
  failure_ = std::current_exception();
  try {
    throw;
  } catch (Fault& fault) {
    if (fault.frames().empty()) {
      fault.set_frames(trace_stack(instance_.image(), registers, entry_stack));
    }
    instance_.end_after(fault);
  } catch (const std::bad_alloc&) {
    const Fault fault(Reason::kLimitExceeded, "the machine is out of memory");
    failure_ = std::make_exception_ptr(fault);
    instance_.end_after(fault);
  } catch (...) {
    instance_.end_after(std::runtime_error("its host failed"));
  }
}

[[gnu::noinline]] void Activation::record_failure_at(const ExitFrame& frame) noexcept {
  record_failure(caller_of(frame));
}

[[gnu::always_inline]] inline bool Activation::on_host_call(const ExitFrame& frame) noexcept {
  try {
    reclaim_if_awaited();
    if ((*attention & kEnded) != 0) [[unlikely]] {
      instance_.throw_cause();
    }
    const Word result = frame.operation >= CHERI_JNI_FIRST_EMBEDDER_OPERATION
                            ? host_.serve(*this, frame.operation, frame.arguments)
                            : serve(frame.operation, frame.arguments);
    in_flight.store(result, std::memory_order_release);
    reclaim_if_awaited();
    return true;
  } catch (...) {
    record_failure_at(frame);
    return false;
  }
}

bool Activation::on_trap(const ExitFrame& frame) noexcept {
  try {
    throw trap_fault(static_cast<abi::Trap>(frame.operation), frame.arguments);
  } catch (...) {
    record_failure_at(frame);
    return false;
  }
}

bool Activation::on_attention(const ExitFrame* frame) noexcept {
  wait_while_scanning(*attention);
  try {
    reclaim_if_awaited();
    if (instance_.has_ended()) {
      instance_.throw_cause();
    }
    return true;
  } catch (...) {
    record_failure(frame != nullptr ? caller_of(*frame) : Registers{});
    return false;
  }
}

bool Activation::on_interrupt() noexcept {
  if (__builtin_cpu_supports("avx")) {
    asm volatile("vzeroupper");  // Dirty upper halves slow the host's SSE code down.
  }
  try {
    if (interruption_.is_bus_error) {
      throw bus_error_fault();
    }
    instance_.throw_cause();
  } catch (...) {
    record_failure(interruption_.registers);
    return false;
  }
}

extern "C" {

bool cheri_jni_on_host_call(Gate* gate, const ExitFrame* frame) noexcept {
  return Activation::of(*gate).on_host_call(*frame);
}

bool cheri_jni_on_trap(Gate* gate, const ExitFrame* frame) noexcept { return Activation::of(*gate).on_trap(*frame); }

bool cheri_jni_on_attention(Gate* gate, const ExitFrame* frame) noexcept {
  return Activation::of(*gate).on_attention(frame);
}

bool cheri_jni_on_interrupt(Gate* gate) noexcept { return Activation::of(*gate).on_interrupt(); }
}

}  // namespace cheri_jni::capability
