// Finds how a number that a library gave can come back to it from elsewhere than a field: from a local variable, or
// from an array, a box, a collection or reflection. See "Numbers" in docs/restart.md.
#pragma once

#include <jni.h>

#include <cstdint>
#include <map>
#include <set>
#include <vector>

namespace cheri_jni::agent {

struct NumberPaths {
  // A parameter that takes numbers.
  struct Taker {
    auto operator<=>(const Taker&) const = default;

    jmethodID method;
    int parameter;
  };

  // What Java may hold, just now, of what one method has given.
  struct Held {
    [[nodiscard]] bool is_any() const {
      return has_escaped || goes_to_unlinked || !from_stacks.empty() || !for_good.empty();
    }

    bool has_escaped = false;  // To where it cannot be followed.
    bool is_maker = false;     // By its name.
    bool is_lookup = false;    // Likewise.
    bool is_tested_for_zero = false;
    bool is_checked = false;        // Java tests it for being one particular number, as it would a status.
    bool goes_to_unlinked = false;  // From a frame to a class that has yet to run.
    std::set<Taker> takers;         // All that its results are seen to reach.
    std::set<Taker> from_stacks;    // These can get it from a frame that a thread is in.
    std::set<Taker> for_good;       // These can get it from a field, even when those frames are gone.
  };

  std::map<jmethodID, Held> held;
  std::map<Taker, bool> take_escaped;  // With whether it follows an array or a buffer.
  bool depends_on_stacks = false;
};

// The methods that give and take the numbers.
struct NumberEnds {
  std::vector<jclass> types;          // Their native methods,
  std::vector<jclass> wrapper_types;  // and all the methods of these, which call C through a generic native method,
  std::set<jmethodID> generic;        // but not these.
  std::set<jmethodID> givers;
  std::set<jmethodID> called_by_jdk;  // Any methods. Their arguments and results cannot be followed.
};

// May stop the JVM's threads. Throws Fault or JavaThrew.
NumberPaths find_number_paths(JNIEnv* env, const NumberEnds& ends);

}  // namespace cheri_jni::agent
