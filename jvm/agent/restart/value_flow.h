// Follows integers through bytecode, from one field, parameter or result to the next. Only copies, casts and masks
// count: the result of arithmetic is another value.
#pragma once

#include <compare>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "jvm/agent/restart/loaded_classes.h"

namespace cheri_jni::agent {

// Where a value can be.
struct Location {
  static constexpr int kResult = -1;  // And a field's value.

  auto operator<=>(const Location&) const = default;

  // The numbers below kResult stand for the words of a frame that a thread is in.
  [[nodiscard]] bool is_in_frame() const { return parameter < kResult; }

  const ClassMember* member;  // A method stands for all that override it.
  int parameter = kResult;
};

// All that cannot be followed: arrays, and the JDK's code with its boxes, collections and reflection.
inline constexpr Location kEscaped{nullptr, 2};

// A class that has yet to run. No value is there, but one may go there.
inline constexpr Location kUnlinked{nullptr, 3};

// It reads classes as their members are reached, and does not tell one object or call from another.
class ValueFlow {
 public:
  // Threads are at `places`, and the JDK calls `called_by_jdk`.
  explicit ValueFlow(LoadedClasses& classes, std::set<CodePlace> places = {}, std::set<jmethodID> called_by_jdk = {})
      : classes_(classes), places_(std::move(places)), called_by_jdk_(std::move(called_by_jdk)) {}

  // Where a value that is at `start` can get to, including there. It is not followed beyond those two.
  std::set<Location> spread_from(Location start);

  // Whether one can get from kEscaped to `end`, passing nowhere that `is_barred`.
  bool can_get_escaped(Location end, const std::function<bool(const Location&)>& is_barred);

  // These are for the locations that were reached.
  std::set<Location> observed;            // Java does more than to copy the value, and to test its sign or for zero.
  std::set<Location> compared_with_zero;  // For equality.
  std::set<Location> compared_with_constant;  // For equality, with zero or what has no origin that is followed.
  std::set<Location> switched_on;
  std::set<Location> stored;  // A field that Java sets to anything but zero or a negative constant.
  std::set<Location> read;    // A field that Java reads.

 private:
  class Interpreter;

  // Gives the parameters that it may return.
  const std::set<int>& analyse(const ClassMember& method, int depth);
  void analyse_users(const ClassMember& member);

  LoadedClasses& classes_;
  const std::set<CodePlace> places_;
  const std::set<jmethodID> called_by_jdk_;
  std::set<const ClassMember*> reached_;
  std::map<const LoadedClass*, ConstantPool> pools_;
  std::map<const ClassMember*, std::set<int>> returned_parameters_;
  std::map<Location, std::set<Location>> copies_;
  std::map<Location, std::set<Location>> sources_;  // The same, backwards.
};

}  // namespace cheri_jni::agent
