// The JVM keeps for ever each name that a class loader was asked for, and each array class that was made. No reset
// gives that memory back, so a sandbox class may cause only so much of it.
#pragma once

#include <cstddef>
#include <mutex>
#include <string>
#include <unordered_set>

#include "libcheri-jni/compartment.h"

namespace cheri_jni::boundary {

// Thread-safe. Names that are in the library's file are free, so an honest library still works once an exploit has
// spent the budget.
class NameBudget {
 public:
  static constexpr std::size_t kLongestName = 1024;

  explicit NameBudget(const SandboxClass& code) : code_(code) {}

  // Before the JVM hears of a name. Throws Fault.
  void check(const std::string& name);

  // For a name that was not found, or that is an array's.
  void charge(const std::string& name);

 private:
  static constexpr std::size_t kBudget = 4096;

  const SandboxClass& code_;
  std::mutex mutex_;
  std::unordered_set<std::string> charged_;
  std::size_t spent_ = 0;  // One for each name, and one more for each of an array's dimensions.
};

}  // namespace cheri_jni::boundary
