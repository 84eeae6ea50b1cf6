#include "libcheri-jni/capability/grace_period.h"

#include "libcheri-jni/capability/thread.h"
#include "libcheri-jni/support/fence.h"

namespace cheri_jni::capability {

void GracePeriod::begin(const Attention& instance) {
  // A thread that we do not find inside after this will find the slots revoked.
  heavy_fence();
  for (Thread* thread = Thread::first(); thread != nullptr; thread = thread->next) {
    // In this order, because a departure is counted after the thread has left.
    const std::uint64_t departures = thread->departures.load();
    if (thread->is_inside(instance)) {
      awaited_.push_back({thread, departures});
      thread->is_awaited = true;
    }
  }
  if (!awaited_.empty()) {
    heavy_fence();  // A thread counts its departure and then looks at the flag, so one of us notices the other.
  }
}

bool GracePeriod::is_over() {
  std::erase_if(awaited_, [](const Awaited& each) { return each.thread->departures.load() != each.departures; });
  return awaited_.empty();
}

}  // namespace cheri_jni::capability
