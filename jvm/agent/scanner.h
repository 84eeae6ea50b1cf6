// The background thread that decides when to scan a cell, and clears away what has died.
#pragma once

#include "jvm/agent/cell.h"

namespace cheri_jni::agent {

// More often than once does no harm.
void start_scanner();

void watch_cell(Cell& cell);

// On every call. It writes only when the scanner has looked since, so threads do not fight over the cache line.
inline void note_activity(Cell& cell) {
  if (cell.activity.load(std::memory_order_relaxed) != Cell::Activity::kActive) [[unlikely]] {
    watch_cell(cell);
  }
}

}  // namespace cheri_jni::agent
