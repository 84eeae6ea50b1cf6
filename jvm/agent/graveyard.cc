#include "jvm/agent/graveyard.h"

#include <mutex>
#include <utility>
#include <vector>

#include "jvm/agent/java_support.h"

namespace cheri_jni::agent {
namespace {

std::mutex graveyard_mutex;
[[clang::no_destroy]] std::vector<std::shared_ptr<Cell>> buried_cells;

}  // namespace

void bury(std::shared_ptr<Cell> cell) {
  cell->close(Cell::Loss::kNone);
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
    }
  }
}

}  // namespace cheri_jni::agent
