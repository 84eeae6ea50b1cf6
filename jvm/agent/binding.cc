#include "jvm/agent/binding.h"

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "jvm/agent/class_search.h"
#include "jvm/agent/exceptions.h"
#include "jvm/agent/object_scope.h"
#include "jvm/agent/scanner.h"
#include "jvm/agent/scopes.h"
#include "jvm/agent/stubs.h"
#include "libcheri-jni/support/text.h"

extern "C" void cheri_jni_native_entry();

namespace cheri_jni::agent {
namespace {

// native_entry.S fills one in.
static_assert(offsetof(abi::Arguments, floats) == 48 && offsetof(abi::Arguments, stack) == 112 &&
              sizeof(abi::Arguments) == 128);

std::mutex bindings_mutex;
[[clang::no_destroy]] std::unordered_map<jmethodID, Binding*> all_bindings;

std::string declaring_class_name(JNIEnv* env, jmethodID method) {
  const LocalFrame frame(env);
  return class_name(declaring_class(method));
}

}  // namespace

Binding::Binding(JNIEnv* env, jmethodID method, Sandbox& sandbox, Scope scope, std::string problem)
    : sandbox_(sandbox),
      scope_(scope),
      index_(sandbox.new_binding_index()),
      declaration_(boundary::NativeMethod::describe(env, method)),
      method_(method),
      class_name_(declaring_class_name(env, method)),
      method_name_(name_of(method)),
      problem_(std::move(problem)),
      stub_(make_stub(this, cheri_jni_native_entry)) {
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Winvalid-offsetof"  // It has a reference, but nothing virtual.
  static_assert(offsetof(Binding, route_) == 0);
#pragma clang diagnostic pop
}

Binding& Binding::create(JNIEnv* env, jmethodID method, Sandbox& sandbox, Scope scope, std::string problem) {
  auto* binding = new Binding(env, method, sandbox, scope, std::move(problem));
  const std::lock_guard lock(bindings_mutex);
  all_bindings[method] = binding;
  return *binding;
}

Binding* Binding::find(jmethodID method) {
  const std::lock_guard lock(bindings_mutex);
  const auto found = all_bindings.find(method);
  return found == all_bindings.end() ? nullptr : found->second;
}

std::string Binding::name() const {
  std::string name = text(class_name_, '.', method_name_.name);
  std::ranges::replace(name, '/', '.');
  return printable(name);
}

void Binding::install(JNIEnv* env) const {
  const ExceptionAside aside(env);
  const LocalFrame frame(env);
  const JNINativeMethod entry{const_cast<char*>(method_name_.name.c_str()), const_cast<char*>(descriptor().c_str()),
                              stub_};
  if (env->RegisterNatives(declaring_class(method_), &entry, 1) != JNI_OK) {
    throw SetupError(text("the JVM refused to bind ", name()));
  }
}

inline abi::Result Binding::dispatch(const abi::Arguments& arguments) noexcept {
  auto* env = reinterpret_cast<JNIEnv*>(arguments.integers[0]);
  abi::Result result{};
  try {
    result = settled_.load(std::memory_order_acquire) ? call_in_scope(env, arguments) : call_early(env, arguments);
  } catch (...) {
    throw_to_java(env, sandbox_.name(), current_fault());
  }
  flush_events(env);
  return result;
}

abi::Result Binding::call_early(JNIEnv* env, const abi::Arguments& arguments) {
  if (!problem_.empty()) {
    throw SetupError(problem_);
  }
  {
    const LocalFrame frame(env);
    jclass declaring = declaring_class(method_);
    if (is_annotated()) {
      sandbox_.load(env, [&] { return open_annotated_class(env, declaring, sandbox_.name(), sandbox_.authority()); });
    }
    const std::shared_ptr<Code> code = sandbox_.code();
    if (!is_annotated()) {
      code->library->require_may_bind(env, declaring);
    }
    code->library->add_owner_class(env, declaring);
  }
  const bool initializing = scope_ == Scope::kGlobal && is_static(method_) && Initializers::can_replay(descriptor()) &&
                            Initializers::is_initializing(env, method_);
  if (!initializing) {
    settled_ = true;
  }
  const abi::Result result = call_in_scope(env, arguments);
  if (initializing && !env->ExceptionCheck() && !sandbox_.initializers().record(env, *this, arguments)) {
    settled_ = true;
  }
  return result;
}

[[gnu::always_inline]] inline abi::Result Binding::call_in_scope(JNIEnv* env, const abi::Arguments& arguments) {
  const auto call = [&](Cell& cell) { return call_in(cell, arguments); };
  Visit visit(sandbox_.index());
  visit.count();
  if (scope_ == Scope::kMethod) {
    return in_fresh_cell(env, visit, sandbox_, call);
  }
  Seat& seat = scope_ == Scope::kGlobal
                   ? sandbox_.global_seat()
                   : seat_of_object(env, reinterpret_cast<jobject>(arguments.integers[1]), sandbox_);
  return in_seat(env, visit, seat, [&](Cell& cell) {
    const abi::Result result = call(cell);
    if (scope_ == Scope::kGlobal && visit.is_repeat()) {
      consider_fast_path(env, visit, cell);
    }
    return result;
  });
}

// A method that a fast path cannot carry opens none, as its next call would only close it again.
void Binding::consider_fast_path(JNIEnv* env, Visit& visit, Cell& cell) {
  const std::optional<EntryPoint> function = exported_.load();
  if (route_.is_published() ||
      (function && settled_ && route_.publish(sandbox_.fast_path_ticket(), *declaration_, *function))) {
    offer_fast_path(env, visit, cell);
  }
}

abi::Result Binding::call_in(Cell& cell, const abi::Arguments& arguments) {
  note_activity(cell);
  std::optional<EntryPoint> function = cell.entries().find(index_);
  if (!function) {
    function = exported_.load();
  }
  return cell.context().call(*declaration_, function ? *function : look_up(cell), arguments);
}

EntryPoint Binding::look_up(Cell& cell) {
  const JniNames names = jni_names(class_name_, method_name_.name, descriptor());
  for (const std::string& symbol : {names.plain, names.overloaded}) {
    if (const std::optional<EntryPoint> function = cell.instance().find_function(symbol, declaration_->signature())) {
      cell.sandbox_class().has_stable_symbols() ? exported_.store(function) : cell.entries().set(index_, function);
      return *function;
    }
  }
  throw SetupError(text("has no function for ", name(), ". It would be ", names.plain, " or ", names.overloaded, '.'));
}

}  // namespace cheri_jni::agent

extern "C" cheri_jni::abi::Result cheri_jni_dispatch(cheri_jni::agent::Binding& binding,
                                                     const cheri_jni::abi::Arguments& arguments) noexcept {
  return binding.dispatch(arguments);
}
