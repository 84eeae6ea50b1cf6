// Keeps an old number from naming a new instance's object where Java holds it in no field that StaleNumbers could
// find: in a local variable, an array, a box or a collection, say.
#pragma once

#include <jni.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "jvm/agent/restart/called_methods.h"
#include "jvm/agent/restart/old_numbers.h"
#include "jvm/agent/restart/set_up_log.h"

namespace cheri_jni::agent {

// Such a number cannot be told from a new one of the same value. So a parameter that it could reach refuses both.
// Thread-safe. Throws Fault or JavaThrew.
class LooseNumbers {
 public:
  struct Call {
    const BoundMethod& method;
    CallArguments& arguments;
    Word set_up_pointers;  // A hash of the arguments that were mapped, or 0. For a generic call it tells the function.
    bool is_relative;      // It has a pointer to one of the new instance's objects, which its numbers may belong to.
    bool is_unusual;       // It is one of its method's first, or a class has just been linked.
  };

  struct Refusal {
    std::string message;
    bool needs_reset;
  };

  // Once the instance is set up, and before it has given out anything else.
  LooseNumbers(JNIEnv* env, SandboxInstance& instance, CalledMethods& called, const SetUpLog::Reproduced& reproduced);

  // Whether any parameter refuses anything.
  [[nodiscard]] bool refuses_any() const { return refuses_any_; }

  // If not, the two below have nothing to do.
  [[nodiscard]] bool concerns(const Call& call) const;

  [[nodiscard]] std::optional<Refusal> check_arguments(JNIEnv* env, const Call& call);
  void note_result(JNIEnv* env, const Call& call, jlong result);

 private:
  // A method whose old numbers Java may hold.
  struct Giver {
    std::string name;
    OldNumbers old;
    bool is_relative;  // Its numbers belong to an object, whose old pointer is refused.
    NumberPaths::Held held;
    ResultPattern pattern;
    bool has_given_anew = false;

    [[nodiscard]] bool may_name_object(jlong number) const;
  };

  // All with the mutex held.
  void find_held(JNIEnv* env, jmethodID newly_giving);
  [[nodiscard]] bool can_reach(jmethodID id, const Giver& giver, NumberPaths::Taker taker, bool may_be_index) const;
  jmethodID giving_wrapper(JNIEnv* env, const Call& call, jlong result);
  void note_takers();

  SandboxInstance& instance_;
  CalledMethods& called_;
  const SetUpLog::Reproduced reproduced_;
  std::atomic<bool> refuses_any_ = false;
  std::atomic<std::uint64_t> concerned_ = 0;  // A bit for each method that gives or takes. Some share one.

  std::mutex mutex_;
  std::map<jmethodID, Giver> givers_;
  std::map<NumberPaths::Taker, bool> take_escaped_;
  std::map<jmethodID, OldNumbers> generic_results_;
  std::map<std::pair<jmethodID, Word>, jmethodID> wrappers_;  // By generic method and function.
  std::uint64_t analysed_version_ = 0;
  int analyses_left_ = 64;
};

}  // namespace cheri_jni::agent
