#include "jvm/agent/graveyard.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "jvm/agent/java_support.h"
#include "jvm/agent/normal_end.h"

namespace cheri_jni::agent {
namespace {

std::mutex graveyard_mutex;
[[clang::no_destroy]] std::vector<std::shared_ptr<Cell>> buried_cells;
std::atomic<std::size_t> disposed_since_trim;

std::vector<std::shared_ptr<Cell>> buried_now() {
  const std::lock_guard lock(graveyard_mutex);
  return buried_cells;
}

}  // namespace

void bury(std::shared_ptr<Cell> cell) {
  cell->close();
  const std::lock_guard lock(graveyard_mutex);
  buried_cells.push_back(std::move(cell));
}

void reap(JNIEnv* env) {
  std::vector<std::shared_ptr<Cell>> cells;
  {
    const std::lock_guard lock(graveyard_mutex);
    cells.swap(buried_cells);
  }
  if (cells.empty()) {
    return;
  }
  const ExceptionAside aside(env);
  const std::unordered_set<const Cell*> guarded = guarded_cells();
  for (std::shared_ptr<Cell>& cell : cells) {
    if (guarded.contains(cell.get()) || !cell->dispose()) {
      bury(std::move(cell));
    } else {
      ++disposed_since_trim;
    }
  }
}

void finish_buried(JNIEnv* env) {
  for (const std::shared_ptr<Cell>& cell : buried_now()) {
    finish_if_idle(env, *cell);
  }
}

bool any_buried_owes_finish() { return std::ranges::any_of(buried_now(), &Cell::owes_finish); }

void trim_after_reaping() {
  constexpr std::size_t kWorthTrimming = 1000;
  // Only in a tick after the dying has stopped, as until then the memory is likely to be used again.
  static std::size_t at_last_tick = 0;
  const std::size_t disposed = disposed_since_trim;
  if (std::exchange(at_last_tick, disposed) == disposed && disposed >= kWorthTrimming) {
    disposed_since_trim -= disposed;
    malloc_trim(0);
  }
}

}  // namespace cheri_jni::agent
