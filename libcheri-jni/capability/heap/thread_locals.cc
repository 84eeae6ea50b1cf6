#include "libcheri-jni/capability/heap/thread_locals.h"

namespace cheri_jni::capability {

Word ThreadLocals::find_slowly(Thread& thread, Word initial_value, Heap& heap) {
  static std::atomic<std::uint64_t> last_life;

  std::unique_lock lock(mutex_);
  if (life_ == kUnused) {
    life_ = ++last_life;
  }
  Copies& copies = copies_[&thread];
  lock.unlock();

  if (copies.thread_identity != thread.identity) {
    copies.thread_identity = thread.identity;
    for (const auto& [variable, copy] : std::exchange(copies.by_initial_value, {})) {
      heap.free(copy, Kind::kThreadLocal);
    }
  }
  const auto found = copies.by_initial_value.find(initial_value);
  if (found == copies.by_initial_value.end()) {
    return 0;
  }
  cache_for(thread, initial_value) = {life_, initial_value, found->second};
  return found->second;
}

void ThreadLocals::add(Thread& thread, Word initial_value, Word copy) {
  const std::scoped_lock lock(mutex_);
  copies_[&thread].by_initial_value[initial_value] = copy;
  cache_for(thread, initial_value) = {life_, initial_value, copy};
}

}  // namespace cheri_jni::capability
