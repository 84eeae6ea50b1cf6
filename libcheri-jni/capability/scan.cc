// Stopping an instance's threads, and finding all that it holds.
#include <algorithm>

#include "libcheri-jni/capability/activation.h"
#include "libcheri-jni/capability/instance.h"
#include "libcheri-jni/capability/mentions.h"
#include "libcheri-jni/capability/signals.h"
#include "libcheri-jni/capability/spin_lock.h"

namespace cheri_jni::capability {
namespace {

// While this lives, no thread runs the instance's code, and none finishes a call in it. Threads in the host go on, and
// need not answer: their registers were saved at the gate.
class Pause {
 public:
  explicit Pause(Attention& instance) : instance_(instance) {
    demand_attention(instance, kScanning);
    for (const Thread* thread = Thread::first(); thread != nullptr; thread = thread->next) {
      wait_until([&] { return !thread->is_running(instance); });
    }
  }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause() { end_scanning(instance_); }

 private:
  Attention& instance_;
};

// A call that we can find here cannot be destroyed, nor its thread exit, before the pause ends: see Activation::settle.
void add_calls(Context& context, Mentions& mentions) {
  const auto stack_end = reinterpret_cast<std::uintptr_t>(context.stack().data() + context.stack().size());
  std::uintptr_t stack_top = stack_end;
  for (Gate* gate = context.innermost_gate; gate != nullptr; gate = Activation::of(*gate).outer_in_context()) {
    if (const std::uintptr_t exit_stack = gate->exit_stack; exit_stack != 0) {
      mentions.add_range(exit_stack, gate->entry_stack);
    }
    if (const std::uintptr_t top = gate->data_stack_top; top != 0) {
      stack_top = std::min(stack_top, top);
    }
    mentions.add(gate->in_flight);
  }
  mentions.add_range(std::max(stack_top, stack_end - context.stack().size()), stack_end);
  for (const Word root : context.narrowed_roots()) {
    mentions.add(root);
  }
}

}  // namespace

std::vector<bool> CapabilityInstance::scan(std::span<const Word> candidates, bool is_desperate) {
  Mentions mentions(candidates);
  heap_.reclaim();
  {
    const std::scoped_lock lock(scan_mutex_);
    const Pause pause(attention_);
    for (const Thread* thread = Thread::first(); thread != nullptr; thread = thread->next) {
      for (Context* context = thread->outermost_context; context != nullptr; context = context->deeper_or_null()) {
        if (context->serves(attention_)) {
          add_calls(*context, mentions);
        }
      }
    }
    mentions.add_memory(globals_.data());
    heap_.scan(mentions, is_desperate);
  }
  return mentions.found();
}

}  // namespace cheri_jni::capability
