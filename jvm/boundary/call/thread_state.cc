#include "jvm/boundary/call/thread_state.h"

#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_set>

#include "jvm/boundary/functions/function_table.h"

namespace cheri_jni::boundary {

namespace {

std::mutex all_threads_mutex;
[[clang::no_destroy]] std::unordered_set<const ThreadState*> all_threads;

}  // namespace

[[gnu::noinline]] ThreadState& ThreadState::create() {
  static std::atomic<std::uint64_t> last_number = 0;
  struct Owner {
    ~Owner() {
      const std::unique_ptr<ThreadState> state(std::exchange(current_, nullptr));
      const std::lock_guard lock(all_threads_mutex);
      all_threads.erase(state.get());
    }
  };
  static thread_local const Owner owner;
  std::unique_ptr<ThreadState> made(new ThreadState(++last_number));
  const std::lock_guard lock(all_threads_mutex);
  all_threads.insert(made.get());
  current_ = made.release();
  return *current_;
}

void ThreadState::for_each(const std::function<void(const ThreadState&)>& action) {
  const std::lock_guard lock(all_threads_mutex);
  for (const ThreadState* thread : all_threads) {
    action(*thread);
  }
}

}  // namespace cheri_jni::boundary
