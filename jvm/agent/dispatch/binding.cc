#include "jvm/agent/dispatch/binding.h"

#include <cstddef>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "jvm/agent/dispatch/scopes.h"
#include "jvm/agent/dispatch/stubs.h"
#include "jvm/agent/half/halves.h"
#include "jvm/agent/lifecycle/object_scope.h"
#include "jvm/agent/lifecycle/scanner.h"
#include "jvm/agent/reporting/exceptions.h"
#include "jvm/agent/reporting/java_calls.h"
#include "libcheri-jni/arch/native_entry.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

// Opening a fast path costs as much as several calls, so a thread that goes from one instance to another opens none. In
// Object scope, a few calls on each object is the usual thing.
constexpr std::size_t kRepeatsForGlobal = 1;
constexpr std::size_t kRepeatsForObject = 16;

std::mutex bindings_mutex;
[[clang::no_destroy]] std::unordered_map<jmethodID, Binding*> all_bindings;
[[clang::no_destroy]] std::vector<std::unique_ptr<Binding>> kept_bindings;  // Also those that another has replaced.

// A property that the user has set keeps its value, and so do all if a security manager objects.
void set_default_properties(JNIEnv* env, const Profile& profile) {
  for (const std::string& property : profile.properties) {
    jclass system = env->FindClass("java/lang/System");
    jmethodID get =
        system == nullptr ? nullptr : env->GetStaticMethodID(system, "getProperties", "()Ljava/util/Properties;");
    jobject all = get == nullptr ? nullptr : env->CallStaticObjectMethod(system, get);
    jobject name = to_string(env, property.substr(0, property.find('=')));
    jobject value = to_string(env, property.substr(property.find('=') + 1));
    if (!env->ExceptionCheck()) {
      const char* descriptor = "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;";
      env->CallObjectMethod(all, env->GetMethodID(env->GetObjectClass(all), "putIfAbsent", descriptor), name, value);
    }
    env->ExceptionClear();
  }
}

}  // namespace

Binding::Binding(JNIEnv* env, jmethodID method, Sandbox& sandbox, Scope scope, Loader load, std::string library,
                 const Role& role)
    : sandbox_(sandbox),
      scope_(scope),
      method_(env, method, sandbox, std::move(library), role),
      load_(std::move(load)),
      stub_(make_stub(this, scope == Scope::kObject ? arch::cheri_jni_object_entry : arch::cheri_jni_native_entry)),
      domain_(sandbox.domain.shared_from_this()),
      class_(env, LocalReference(env, jdk::declaring_class(method)).get(), Strength::kWeak) {
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Winvalid-offsetof"  // It has a reference, but nothing virtual.
  static_assert(offsetof(Binding, target_) == 0);
#pragma clang diagnostic pop
  target_.describe(method_);
}

Binding::~Binding() { free_stub(stub_); }

// Those of unloaded classes are freed whenever the number has doubled.
Binding& Binding::keep(JNIEnv* env, std::unique_ptr<Binding> binding) {
  constexpr std::size_t kFew = 64;
  static std::size_t survivors = 0;
  std::vector<std::unique_ptr<Binding>> unloaded;  // Freed after the lock is released, as a domain may go with one.
  const std::lock_guard lock(bindings_mutex);
  if (kept_bindings.size() >= kFew + 2 * survivors) {
    for (std::unique_ptr<Binding>& each : kept_bindings) {
      if (each->class_.is_collected(env)) {
        const auto listed = all_bindings.find(each->method_.id());
        if (listed != all_bindings.end() && listed->second == each.get()) {
          all_bindings.erase(listed);
        }
        unloaded.push_back(std::move(each));
      }
    }
    std::erase(kept_bindings, nullptr);
    survivors = kept_bindings.size();
  }
  all_bindings[binding->method_.id()] = binding.get();
  return *kept_bindings.emplace_back(std::move(binding));
}

Binding& Binding::for_annotation(JNIEnv* env, jmethodID method, Sandbox& sandbox, Scope scope, Loader load) {
  return keep(env, std::unique_ptr<Binding>(new Binding(env, method, sandbox, scope, std::move(load), "")));
}

Binding& Binding::for_library(JNIEnv* env, jmethodID method, Sandbox& sandbox, std::string library) {
  return keep(env,
              std::unique_ptr<Binding>(new Binding(env, method, sandbox, Scope::kGlobal, nullptr, std::move(library))));
}

// Its class is the agent's, and must not become one of the library's own.
Binding& Binding::for_runtime(JNIEnv* env, jmethodID method, Sandbox& sandbox, const Role& role) {
  std::unique_ptr<Binding> binding(new Binding(env, method, sandbox, Scope::kGlobal, nullptr, "", role));
  binding->is_ready_ = true;
  return keep(env, std::move(binding));
}

Binding* Binding::find(jmethodID method) {
  const std::lock_guard lock(bindings_mutex);
  const auto found = all_bindings.find(method);
  return found == all_bindings.end() ? nullptr : found->second;
}

void Binding::install(JNIEnv* env) const {
  const ExceptionSetAside set_aside(env);
  const LocalReference declaring(env, jdk::declaring_class(method_.id()));
  const auto& [name, descriptor] = method_.name();
  const JNINativeMethod entry{const_cast<char*>(name.c_str()), const_cast<char*>(descriptor.c_str()), stub_};
  if (env->RegisterNatives(declaring.as_class(), &entry, 1) != JNI_OK) {
    throw SetupError(text("the JVM refused to bind ", method_.full_name()));
  }
}

[[gnu::always_inline]] inline abi::Result Binding::dispatch(const abi::Arguments& arguments) noexcept {
  auto* env = reinterpret_cast<JNIEnv*>(arguments.integers[0]);
  abi::Result result{};
  try {
    result =
        is_ready_.load(std::memory_order_acquire) ? call_in_scope(env, arguments) : call_first_time(env, arguments);
  } catch (...) {
    throw_to_java(env, sandbox_.name, current_fault());
  }
  flush_events(env);
  return result;
}

[[gnu::noinline]] abi::Result Binding::call_first_time(JNIEnv* env, const abi::Arguments& arguments) {
  {
    const LocalFrame frame(env);
    jclass declaring = jdk::declaring_class(method_.id());
    if (is_annotated()) {
      load_(env, declaring);
    }
    const std::shared_ptr<Code> code = sandbox_.code.get();
    if (is_annotated()) {
      code->library->add_owner_class(env, declaring);
    } else {
      code->library->add_exporting_class(env, declaring);
      attach_half_of(env, method_.id(), sandbox_);
    }
    if (const Profile* profile = method_.role().profile) {
      set_default_properties(env, *profile);
    }
  }
  is_ready_ = true;
  return call_in_scope(env, arguments);
}

[[gnu::noinline]] abi::Result Binding::call_in_method_scope(JNIEnv* env, const abi::Arguments& arguments) {
  CurrentCall call(sandbox_);
  call.count();
  call.count_repeats(&sandbox_.pool);
  return in_fresh_instance(env, call, sandbox_, [&](SandboxInstance& instance) {
    note_activity(instance);
    return method_.call(instance, arguments);
  });
}

[[gnu::noinline]] abi::Result Binding::call_in_object_scope(JNIEnv* env, const abi::Arguments& arguments) {
  CurrentCall call(sandbox_);
  call.count();
  InstanceHolder& holder = holder_of_object(env, reinterpret_cast<jobject>(arguments.integers[1]), sandbox_);
  const bool is_habit = call.count_repeats(&holder) >= kRepeatsForObject;
  return in_held_instance(env, call, sandbox_, holder, [&](SandboxInstance& instance) {
    note_activity(instance);
    const abi::Result result = method_.call(instance, arguments);
    // A nested call may have been to another object.
    if (is_habit && target_.can_be_carried() && is_last_objects(holder)) {
      consider_fast_path(env, call, holder, instance);
    }
    return result;
  });
}

[[gnu::always_inline]] inline abi::Result Binding::call_in_scope(JNIEnv* env, const abi::Arguments& arguments) {
  if (scope_ != Scope::kGlobal) {
    return scope_ == Scope::kObject ? call_in_object_scope(env, arguments) : call_in_method_scope(env, arguments);
  }
  CurrentCall call(sandbox_);
  call.count();
  const bool is_habit = call.count_repeats(&sandbox_.global) >= kRepeatsForGlobal;
  SandboxInstance* const entered = sandbox_.global.try_enter(call);
  const bool is_early = entered == nullptr;
  if (is_early) [[unlikely]] {
    sandbox_.restarts.admit(method_);
  }
  const auto run_global = [&](SandboxInstance& instance) __attribute__((always_inline)) {
    note_activity(instance);
    const abi::Result result = Restarts::is_needed(instance, method_)
                                   ? sandbox_.restarts.call(env, instance, method_, arguments, is_early)
                                   : method_.call(instance, arguments);
    if (is_habit && target_.can_be_carried() && sandbox_.restarts.allows_fast_path(instance, method_)) {
      consider_fast_path(env, call, sandbox_.global, instance);
    }
    return result;
  };
  return in_held_instance(env, call, sandbox_, sandbox_.global, run_global, method_.id(), entered);
}

// A method that a fast path cannot carry opens none, as its next call would only close it again.
[[gnu::noinline]] void Binding::consider_fast_path(JNIEnv* env, CurrentCall& call, InstanceHolder& holder,
                                                   SandboxInstance& instance) {
  const std::optional<EntryPoint> function = method_.exported_function();
  if (function || binary::translated::is_translated(instance.engine())) {
    const auto& version = scope_ == Scope::kObject ? sandbox_.object_fast_path_version : sandbox_.fast_path_version;
    if (!target_.is_published()) {
      target_.publish(version, function);
    }
    offer_fast_path(env, call, holder, instance, version);
  }
}

}  // namespace cheri_jni::agent

extern "C" cheri_jni::abi::Result cheri_jni_dispatch(cheri_jni::agent::Binding& binding,
                                                     const cheri_jni::abi::Arguments& arguments) noexcept {
  return binding.dispatch(arguments);
}
