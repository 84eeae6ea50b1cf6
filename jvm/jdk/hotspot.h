// The settings of HotSpot that change what is safe. They are read through the tables that it exports for debuggers. The
// management API would tell the same, but it is an optional module and doubles the time that a JVM takes to start.
#pragma once

#include <jni.h>

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

namespace cheri_jni::jdk {

struct HotSpot {
  bool collector_pins;  // Holding an array in place delays no collection.
  bool checks_jni;      // -Xcheck:jni, which copies critical arrays and ends the JVM on what it dislikes.
  bool exits_when_heap_is_full;
  std::int64_t largest_local_capacity;  // That EnsureLocalCapacity accepts. No limit unless positive.
};
inline HotSpot hotspot;

// Fills in `hotspot`.
void read_hotspot_flags();

// Empty if it is not set, or this JDK has no such flag.
std::string read_text_flag(std::string_view name);

// HotSpot treats a longer array as running out of memory, however much it has.
inline constexpr jsize kLongestArray = std::numeric_limits<jsize>::max() - 8;

}  // namespace cheri_jni::jdk
