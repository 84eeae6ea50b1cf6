// The C library's own functions, whatever else in the process has taken their names.
#pragma once

#include <csignal>
#include <cstddef>

namespace cheri_jni {

// A signal may abandon these routines at any instruction. That is safe for the C library's, which are leaves and hold
// nothing, but not for a wrapper that a sanitizer or a preloaded library puts around them.
struct CLibrary {
  // Throws SetupError.
  static const CLibrary& get();

  void* (*move_memory)(void*, const void*, std::size_t);
  void* (*set_memory)(void*, int, std::size_t);
  int (*compare_memory)(const void*, const void*, std::size_t);
  const void* (*find_byte)(const void*, int, std::size_t);

  // ThreadSanitizer's wrapper holds a signal back until the thread's next library call, which a sandbox may never make.
  int (*set_signal_action)(int, const struct sigaction*, struct sigaction*);
};

}  // namespace cheri_jni
