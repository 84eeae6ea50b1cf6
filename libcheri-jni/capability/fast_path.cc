#include "libcheri-jni/capability/fast_path.h"

#include "libcheri-jni/capability/activation.h"

namespace cheri_jni::capability {

// On a stack that the policy would let the sandbox use up, the limit is the same wherever a call starts.
std::optional<std::uintptr_t> open_fast_path(Instance& instance, Host& host) {
  auto* own = dynamic_cast<CapabilityInstance*>(&instance);
  Thread* thread = Thread::current_if_any();
  if (own == nullptr || thread == nullptr || thread->innermost_call() != nullptr ||
      thread->block_is_for != own->identity() || thread->stack_ceiling - thread->stack_floor > own->stack_size()) {
    return std::nullopt;
  }
  // No call is in progress, so no scan is looking at the old one.
  delete std::exchange(thread->fast_path, new Activation(*own, host));
  thread->fast_path->become_fast_path();
  return thread->stack_floor;
}

Word fast_path_address_of(EntryPoint function) { return function.value & ~(Word{1} << CHERI_JNI_ENTRY_IS_GENERAL_BIT); }

bool leave_fast_path() {
  Thread& thread = *Thread::current_if_any();
  thread.fast_path->finish_on_fast_path();
  return thread.block_is_for != 0;
}

// All that `enter` does, except to give the context its owner. Without one, nobody looks at the rest.
void Activation::become_fast_path() {
  context_ = thread_.outermost_context;
  context_->innermost_gate.store(this, std::memory_order_release);
  thread_.block.stack_limit = thread_.stack_floor;
  thread_.gate = this;
}

inline void Activation::finish_on_fast_path() {
  struct Leaver {
    [[gnu::always_inline]] ~Leaver() {
      call.context_->owner.store(nullptr, std::memory_order_release);
      call.settle();
      call.exit_stack.store(0, std::memory_order_relaxed);
      call.data_stack_top.store(0, std::memory_order_relaxed);
    }
    Activation& call;
  };
  const Leaver leaver{*this};
  conclude();
}

}  // namespace cheri_jni::capability
