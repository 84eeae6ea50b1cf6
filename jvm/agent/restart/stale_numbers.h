// Keeps the numbers that Java got from earlier instances, such as indices into a table, from naming a new one's
// objects.
#pragma once

#include <jni.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "jvm/agent/restart/call_arguments.h"
#include "jvm/agent/restart/number_fields.h"

namespace cheri_jni::agent {

// Each old value is protected in the first of three ways that can be used:
//
// - If Java cannot tell, the field gets a marked value, which native methods refuse.
// - If only the holder's own native methods take it, they refuse that receiver.
// - Otherwise they refuse the number, and so does a call that would give it out again.
//
// Thread-safe.
class StaleNumbers {
 public:
  using Fields = std::shared_ptr<const std::vector<NumberField>>;
  using Test = std::function<bool(const NumberField&, jlong)>;

  // Looks through the heap, before the new instance has given out anything. `is_stale` says which values count.
  // `is_forgiven` leaves out the third way.
  StaleNumbers(JNIEnv* env, Fields fields, const Test& is_stale, bool is_forgiven);

  [[nodiscard]] bool is_empty() const { return by_method_.empty(); }
  [[nodiscard]] bool withholds_any() const { return withholds_any_; }
  [[nodiscard]] bool concerns(const BoundMethod& method) const { return by_method_.contains(method.id()); }

  // These throw a Fault that spares the instance. An early call may have read its arguments before they were marked.
  // A relative call has a pointer of the new instance, which its numbers may belong to.
  void check_arguments(JNIEnv* env, const BoundMethod& method, CallArguments& arguments, bool is_early,
                       bool is_relative);
  void check_result(JNIEnv* env, const BoundMethod& method, jobject receiver, jlong result, bool is_relative);

 private:
  struct OldValues {
    const NumberField* field;
    std::unordered_set<jlong> marked;                         // As they were.
    std::unordered_multimap<jlong, GlobalReference> holders;  // Weak.
    std::unordered_set<jlong> withheld;
  };

  const Fields fields_;
  bool withholds_any_ = false;
  std::deque<OldValues> old_;
  std::multimap<jmethodID, OldValues*> by_method_;
  std::mutex mutex_;  // For the holders.
};

}  // namespace cheri_jni::agent
