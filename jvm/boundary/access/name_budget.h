// The JVM keeps for ever each name that a class loader was asked for, and each array class that was made. No reset
// gives that memory back, so a sandbox class may cause only so much of it.
#pragma once

#include <cstddef>
#include <mutex>
#include <string>
#include <unordered_set>
#include <utility>

#include "libcheri-jni/compartment.h"

namespace cheri_jni::boundary {

// A name that the JVM may hear of.
class AffordableName {
 public:
  const std::string text;

 private:
  friend class NameBudget;
  explicit AffordableName(std::string name) : text(std::move(name)) {}
};

// Thread-safe. Names that are in the library's file are free, so an honest library still works once an exploit has
// spent the budget.
class NameBudget {
 public:
  static constexpr std::size_t kLongestName = 1024;

  explicit NameBudget(const SandboxClass& code) : code_(code) {}

  // Charges for an array's name at once. Throws Fault.
  [[nodiscard]] AffordableName afford(std::string name);

  // For a name that was not found.
  void charge(const AffordableName& name);

 private:
  static constexpr std::size_t kBudget = 4096;

  bool has_room_for(const std::string& name);

  const SandboxClass& code_;
  std::mutex mutex_;
  std::unordered_set<std::string> charged_;
  std::size_t spent_ = 0;  // One for each name, and one more for each of an array's dimensions.
};

}  // namespace cheri_jni::boundary
