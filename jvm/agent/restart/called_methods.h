// What the first calls of a sandbox's native methods have shown of the numbers that they give, and where the bytecode
// takes those.
#pragma once

#include <jni.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "jvm/agent/restart/call_arguments.h"
#include "jvm/agent/restart/number_paths.h"
#include "jvm/agent/restart/result_pattern.h"
#include "jvm/agent/restart/stale_numbers.h"

namespace cheri_jni::agent {

// By any thread. An analysis holds until this changes.
inline std::atomic<std::uint64_t> classes_prepared;

// Only so many calls of a method are looked at, which keeps the others fast.
inline constexpr int kMostWatchedCalls = 4;

// Thread-safe. The analyses throw Fault or JavaThrew.
class CalledMethods {
 public:
  struct Result {
    jlong number;
    std::vector<Word> objects;  // The pointers and descriptors that its call was given, or read.
  };

  struct Called {
    GlobalReference type;  // Weak.
    bool is_generic = false;
    bool is_nameless = false;    // A downcall.
    bool gives_numbers = false;  // Its results are integers, and are not pointers or descriptors.
    bool gives_more = false;     // Than `results` has.
    std::vector<Result> results;
    ResultPattern pattern;
  };

  explicit CalledMethods(const SandboxBase& sandbox) : sandbox_(sandbox) {}

  void note_new_instance() { ++instances_; }
  [[nodiscard]] ResultPattern::Moment now() const;

  // Before and after each of a method's first calls.
  void note_call(JNIEnv* env, const BoundMethod& method);
  void note_result(const BoundMethod& method, std::span<const std::optional<jlong>> arguments,
                   std::optional<Result> result, bool gives_numbers, bool is_last);

  // For a method through which Java makes a generic call.
  void note_wrapper(JNIEnv* env, jmethodID wrapper);

  // Looks for reflection and the like among this thread's innermost frames.
  void note_callers(JNIEnv* env);

  // Java answers for the numbers that it has had so far.
  void forget_results();

  [[nodiscard]] bool contains(jmethodID method);
  [[nodiscard]] bool has_results(jmethodID method);

  template <typename Visit>
  void for_each(const Visit& visit) {
    const std::lock_guard lock(mutex_);
    for (const auto& [method, called] : called_) {
      visit(method, called);
    }
  }

  StaleNumbers::Fields number_fields(JNIEnv* env);
  std::shared_ptr<const NumberPaths> number_paths(JNIEnv* env, const std::set<jmethodID>& givers);

  // Changes with whatever could add to those paths, apart from the threads' stacks.
  [[nodiscard]] std::uint64_t version() const { return changes_ + classes_prepared; }

 private:
  std::vector<jclass> native_types(JNIEnv* env) const;

  const SandboxBase& sandbox_;
  std::atomic<std::uint64_t> changes_ = 0;
  std::atomic<std::uint64_t> instances_ = 0;
  std::atomic<bool> may_have_released_ = false;

  std::mutex mutex_;
  std::map<jmethodID, Called> called_;
  std::map<jmethodID, GlobalReference> wrappers_;  // With their classes, weakly.
  std::set<jmethodID> called_by_jdk_;

  // The latest analyses, with what they were made for.
  StaleNumbers::Fields fields_;
  std::uint64_t fields_version_ = 0;
  std::shared_ptr<const NumberPaths> paths_;
  std::pair<std::uint64_t, std::set<jmethodID>> paths_inputs_;
};

}  // namespace cheri_jni::agent
