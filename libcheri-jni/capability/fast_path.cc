#include "libcheri-jni/capability/fast_path.h"

#include "libcheri-jni/capability/activation.h"

namespace cheri_jni::capability {
namespace {

// The Activation that a thread keeps between calls. cheri_jni_enter_fast_path does the rest of `enter`, and of `leave`
// if there is nothing to tidy.
class KeptActivation final : public Activation {
 public:
  // All that `enter` does, except to give the context its owner. Without one, nobody looks at the rest.
  KeptActivation(CapabilityInstance& instance, Thread& thread, Host& host) : Activation(instance, thread, host) {
    set_context(*thread.outermost_context);
    context().innermost_call.store(this, std::memory_order_release);
    thread.block.stack_limit = thread.stack_floor;
    thread.call = this;
  }

  void finish() {
    struct Leaver {
      [[gnu::always_inline]] ~Leaver() {
        call.context().owner.store(nullptr, std::memory_order_release);
        call.settle();
        call.exit_stack.store(0, std::memory_order_relaxed);
        call.data_stack_top.store(0, std::memory_order_relaxed);
        call.needs_host_to_end = false;
      }
      KeptActivation& call;
    };
    const Leaver leaver{*this};
    conclude();
  }
};

}  // namespace

// On a stack that the policy would let the sandbox use up, the limit is the same wherever a call starts.
std::optional<std::uintptr_t> open_fast_path(Instance& instance, Host& host, std::uint64_t& is_open) {
  auto* own = dynamic_cast<CapabilityInstance*>(&instance);
  Thread* thread = Thread::current_if_any();
  if (own == nullptr || thread == nullptr || thread->innermost_call() != nullptr ||
      thread->block_is_for != own->identity() || thread->stack_ceiling - thread->stack_floor > own->stack_size()) {
    return std::nullopt;
  }
  // No call is in progress, so no scan is looking at the old one.
  delete static_cast<KeptActivation*>(std::exchange(thread->fast_path, new KeptActivation(*own, *thread, host)));
  thread->fast_path_is_open = &is_open;
  return thread->stack_floor;
}

Word fast_path_address_of(EntryPoint function) { return function.value & ~(Word{1} << arch::kGeneralEntryBit); }

bool leave_fast_path() {
  const Thread& thread = *Thread::current_if_any();
  static_cast<KeptActivation*>(thread.fast_path)->finish();
  return thread.block_is_for != 0;
}

}  // namespace cheri_jni::capability
