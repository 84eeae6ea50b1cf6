#include "jvm/agent/restart/called_methods.h"

#include <algorithm>
#include <bit>

#include "jvm/agent/instance/call_records.h"
#include "jvm/agent/restart/generic_calls.h"
#include "jvm/agent/restart/loaded_classes.h"

namespace cheri_jni::agent {
namespace {

GlobalReference weak_class_of(JNIEnv* env, jmethodID method) {
  return {env, LocalReference(env, jdk::declaring_class(method)).get(), Strength::kWeak};
}

void add_if_loaded(JNIEnv* env, const GlobalReference& type, std::vector<jclass>& types) {
  if (jobject local = env->NewLocalRef(type.get())) {
    types.push_back(static_cast<jclass>(local));
  }
}

}  // namespace

ResultPattern::Moment CalledMethods::now() const { return {instances_, calls_made(sandbox_), may_have_released_}; }

void CalledMethods::note_call(JNIEnv* env, const BoundMethod& method) {
  note_callers(env);
  const std::lock_guard lock(mutex_);
  if (called_.contains(method.id())) {
    return;
  }
  if (std::has_single_bit(called_.size())) {
    std::erase_if(called_, [&](const auto& each) { return each.second.type.is_collected(env); });
  }
  Called& added = called_[method.id()];
  added.type = weak_class_of(env, method.id());
  added.is_generic = is_generic(method);
  added.is_nameless = method.role().runtime_function != nullptr;
  if (added.is_generic || added.is_nameless || names_release(method.name().name)) {
    may_have_released_ = true;
  }
  ++changes_;
}

void CalledMethods::note_result(const BoundMethod& method, std::span<const std::optional<jlong>> arguments,
                                std::optional<Result> result, bool gives_numbers, bool is_last) {
  const std::lock_guard lock(mutex_);
  Called& called = called_[method.id()];
  changes_ += std::exchange(called.gives_numbers, gives_numbers) != gives_numbers ? 1 : 0;
  called.gives_more |= is_last;
  if (result && result->number >= 0) {
    called.pattern.note(result->number, arguments, [&] { return now(); });
  }
  if (result) {
    called.results.push_back(*std::move(result));
  }
}

void CalledMethods::note_wrapper(JNIEnv* env, jmethodID wrapper) {
  const std::lock_guard lock(mutex_);
  if (!wrappers_.contains(wrapper)) {
    std::erase_if(wrappers_, [&](const auto& each) { return each.second.is_collected(env); });
    wrappers_.emplace(wrapper, weak_class_of(env, wrapper));
    ++changes_;
  }
}

void CalledMethods::note_callers(JNIEnv* env) {
  constexpr int kDeepest = 12;
  constexpr std::size_t kMostKept = 1 << 14;
  jmethodID callee = nullptr;
  for (jmethodID caller : jdk::callers(kDeepest)) {
    const bool is_jdk = is_of_jdk(env, caller);
    if (const std::lock_guard lock(mutex_); is_jdk && callee != nullptr && called_by_jdk_.size() < kMostKept) {
      changes_ += called_by_jdk_.insert(callee).second ? 1 : 0;
    }
    callee = is_jdk ? nullptr : caller;
  }
}

// A method that is no longer watched may give its first numbers again, unseen.
void CalledMethods::forget_results() {
  const std::lock_guard lock(mutex_);
  for (auto& [method, called] : called_) {
    if (!called.gives_more) {
      called.results.clear();
    }
  }
}

bool CalledMethods::contains(jmethodID method) {
  const std::lock_guard lock(mutex_);
  return called_.contains(method);
}

bool CalledMethods::has_results(jmethodID method) {
  const std::lock_guard lock(mutex_);
  return !called_[method].results.empty();
}

std::vector<jclass> CalledMethods::native_types(JNIEnv* env) const {
  std::vector<jclass> types;
  for (const auto& [method, called] : called_) {
    add_if_loaded(env, called.type, types);
  }
  return types;
}

StaleNumbers::Fields CalledMethods::number_fields(JNIEnv* env) {
  const std::lock_guard lock(mutex_);
  if (const std::uint64_t now = version(); fields_ == nullptr || fields_version_ != now) {
    const LocalFrame frame(env);
    std::set<jmethodID> producers;
    for (const auto& [method, called] : called_) {
      if (called.gives_numbers) {
        producers.insert(method);
      }
    }
    fields_ = std::make_shared<std::vector<NumberField>>(find_number_fields(env, native_types(env), producers));
    fields_version_ = now;
  }
  return fields_;
}

std::shared_ptr<const NumberPaths> CalledMethods::number_paths(JNIEnv* env, const std::set<jmethodID>& givers) {
  const std::lock_guard lock(mutex_);
  if (std::pair inputs(version(), givers); paths_ == nullptr || paths_->depends_on_stacks || paths_inputs_ != inputs) {
    const LocalFrame frame(env);
    NumberEnds ends{native_types(env), {}, {}, givers, called_by_jdk_};
    for (const auto& [method, type] : wrappers_) {
      add_if_loaded(env, type, ends.wrapper_types);
    }
    for (const auto& [method, called] : called_) {
      if (called.is_generic) {
        ends.generic.insert(method);
      }
    }
    paths_ = std::make_shared<NumberPaths>(find_number_paths(env, ends));
    paths_inputs_ = std::move(inputs);
  }
  return paths_;
}

}  // namespace cheri_jni::agent
