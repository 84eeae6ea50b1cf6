// Follows ints and longs through bytecode, from one field, parameter or result to the next. Only copies count: the
// result of arithmetic is another value.
#pragma once

#include <compare>
#include <map>
#include <set>
#include <vector>

#include "jvm/agent/restart/loaded_classes.h"

namespace cheri_jni::agent {

// Where a value can be.
struct Location {
  static constexpr int kResult = -1;  // And a field's value.

  auto operator<=>(const Location&) const = default;

  const ClassMember* member;  // A method stands for all that override it.
  int parameter = kResult;
};

// It reads classes as their members are reached, and does not tell one object or call from another.
class ValueFlow {
 public:
  explicit ValueFlow(LoadedClasses& classes) : classes_(classes) {}

  // Where a value that is at `start` can get to, including there.
  std::set<Location> spread_from(Location start);

  // These are for the locations that were reached.
  std::set<Location> observed;            // Java does more than to copy the value, and to test its sign or for zero.
  std::set<Location> compared_with_zero;  // For equality.
  std::set<Location> used;  // A field that Java reads, or sets to anything but zero or a negative constant.

 private:
  class Interpreter;

  // Gives the parameters that it may return.
  const std::set<int>& analyse(const ClassMember& method, int depth);

  LoadedClasses& classes_;
  std::set<const ClassMember*> reached_;
  std::map<const LoadedClass*, ConstantPool> pools_;
  std::map<const ClassMember*, std::set<int>> returned_parameters_;
  std::map<Location, std::set<Location>> copies_;
};

}  // namespace cheri_jni::agent
