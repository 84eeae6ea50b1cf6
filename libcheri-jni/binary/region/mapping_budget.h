// The kernel's mappings that sandboxes cause in the JVM, which dies when it can have no more.
#pragma once

#include <atomic>
#include <cstdint>
#include <fstream>

namespace cheri_jni::binary {

// Of all sandboxes' windows and Java views.
inline std::atomic<std::int64_t> mappings_of_sandboxes = 0;

// vm.max_map_count.
inline std::int64_t mapping_limit() {
  static const std::int64_t limit = [] {
    std::int64_t found = 0;
    return std::ifstream("/proc/sys/vm/max_map_count") >> found ? found : 65530;
  }();
  return limit;
}

// The threads of translated sandboxes may need another quarter.
inline bool can_sandboxes_map_more() { return mappings_of_sandboxes < mapping_limit() / 8 * 5; }

}  // namespace cheri_jni::binary
