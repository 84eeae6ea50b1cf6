#include "jvm/boundary/entry/context.h"

#include <chrono>
#include <thread>

#include "jvm/boundary/entry/call_host.h"
#include "jvm/boundary/entry/native_method.h"
#include "libcheri-jni/binary/loans/borrowed_buffers.h"

namespace cheri_jni::boundary {
namespace {

// Only what the method declares is copied: the other registers hold the JVM's addresses. `sealed` has room for the
// stack's words at `stack`.
[[gnu::always_inline]] inline void seal_arguments(Call& call, const DescribedMethod& method,
                                                  const abi::Arguments& given, abi::Arguments& sealed, Word* stack) {
  CallReferences& references = call.references;
  Locals& locals = call.thread().locals;
  sealed.integers[1] = references.seal_register(locals.new_handle(), reinterpret_cast<jobject>(given.integers[1]),
                                                CallHost::facts_of_receiver(call.native_owner, method.is_static));
#pragma clang loop unroll(full)
  for (std::size_t index = 2; index < abi::kIntegerRegisters; ++index) {
    sealed.integers[index] = method.integer_registers[index](given.integers[index]);
  }
  for (const DescribedMethod::Parameter& parameter : method.register_references) {
    if (auto* object = reinterpret_cast<jobject>(given.integers[parameter.index])) {
      sealed.integers[parameter.index] =
          references.seal_register(locals.new_handle(), object, {.kind = parameter.kind});
    }
  }
  for (const auto& [parameter, narrow] : method.others) {
    const bool is_on_stack = parameter.place == DescribedMethod::Place::kStack;
    Word word = narrow((is_on_stack ? given.stack : given.floats)[parameter.index]);
    if (parameter.type == Type::kObject && word != 0) {
      word = references.seal_stack_argument(reinterpret_cast<jobject>(word), {.kind = parameter.kind});
    }
    (is_on_stack ? stack : sealed.floats)[parameter.index] = word;
  }
}

}  // namespace

CheckedContext::~CheckedContext() { disown_monitors(); }

void CheckedContext::disown_monitors() {
  if (JNIEnv* env = Monitors::disown(state_) ? current_environment() : nullptr) {
    exit_orphaned_monitors(env);
  }
}

void CheckedContext::end_and_rethrow() {
  const Fault fault = current_fault();
  if (fault.ends_instance()) {
    state_.instance.terminate(fault);
  }
  throw Fault(fault);
}

abi::Result CheckedContext::call_hook(JNIEnv* env, EntryPoint hook) {
  ScopedCallHost host(state_, env);
  const abi::Result result = state_.instance.call(
      hook, {.integers = {symbols_.machine}, .floats = {}, .stack = nullptr, .stack_words = 0}, host);
  host.note_return();
  return result;
}

jint CheckedContext::start(JNIEnv* env) {
  try {
    if (state_.library.access.has_owners_in_many_loaders()) {
      state_.note_starter(env);
    }
    {
      ScopedCallHost host(state_, env);
      state_.instance.start(host);
    }
    symbols_ = state_.library.symbols_of(state_.instance);
    return symbols_.on_load ? static_cast<jint>(call_hook(env, *symbols_.on_load).integer) : JNI_VERSION_1_1;
  } catch (...) {
    end_and_rethrow();
  }
}

jint CheckedContext::load(JNIEnv* env, const std::string& library) {
  try {
    {
      ScopedCallHost host(state_, env);
      state_.instance.load(library, host);
    }
    const std::optional<EntryPoint> hook = state_.instance.find_function(library + "/JNI_OnLoad", "ill");
    return hook ? static_cast<jint>(call_hook(env, *hook).integer) : JNI_VERSION_1_1;
  } catch (...) {
    end_and_rethrow();
  }
}

void CheckedContext::unload(JNIEnv* env, const std::string& library) {
  try {
    const std::string name = library.empty() ? "JNI_OnUnload" : library + "/JNI_OnUnload";
    if (const std::optional<EntryPoint> hook = state_.instance.find_function(name, "vll")) {
      call_hook(env, *hook);
    }
  } catch (...) {
    end_and_rethrow();
  }
}

void CheckedContext::finish(JNIEnv* env) {
  try {
    ScopedCallHost host(state_, env);
    state_.instance.finish(host);
  } catch (...) {
    end_and_rethrow();
  }
}

abi::Result CheckedContext::call(const NativeMethod& method, EntryPoint function, const abi::Arguments& arguments) {
  const auto& described = static_cast<const DescribedMethod&>(method);
  auto* env = reinterpret_cast<JNIEnv*>(arguments.integers[0]);
  try {
    ScopedCallHost host(state_, env, &described.owner(env));
    host.begin_if_idle();
    Word stack[abi::kMaximumStackWords];
    abi::Arguments sealed{
        .integers = {symbols_.environment}, .floats = {}, .stack = stack, .stack_words = described.stack_words};
    seal_arguments(host.call, described, arguments, sealed, stack);
    return host.accept_result(state_.instance.call(function, sealed, host), described.result);
  } catch (...) {
    end_and_rethrow();
  }
}

void CheckedContext::adopt_thread(const std::function<void(Host&)>& serve) {
  try {
    ScopedCallHost host(state_, nullptr);
    serve(host);
  } catch (...) {
    end_and_rethrow();
  }
}

void CheckedContext::revoke(const std::function<void()>& close_fast_paths) {
  const std::lock_guard lock(revoking_);
  const std::uint64_t ended_epoch = state_.quota.epoch();
  state_.quota.renew_epoch();
  close_fast_paths();
  if (ResourceTable* held = state_.table_if_any()) {
    held->end_all();
  }
  if (binary::BorrowedBuffers* buffers = state_.instance.borrowed_buffers()) {
    buffers->revoke();
  }
  wait_for_arrays(ended_epoch);
  if (JNIEnv* env = current_environment()) {
    exit_orphaned_monitors(env);
  }
}

// Only its own thread can withdraw an array in place, which it does at its next JNI call, wait or return. A thread
// that does none of these would go on using a revoked array, so it gets the fault that it is due.
void CheckedContext::wait_for_arrays(std::uint64_t ended_epoch) {
  constexpr std::chrono::microseconds kPause{200};
  constexpr int kPatience = 500;
  GracePeriod grace = GracePeriod::begin();
  thread_presences.for_each(
      [&](ThreadPresence& thread) { grace.await(thread.arrays, ArraysInPlace::place_of(ended_epoch)); });
  for (int pauses = 0; !grace.is_over(); ++pauses) {
    if (pauses == kPatience) {
      state_.instance.terminate(Fault(Reason::kUseAfterFree, "a call went on using an array that had been revoked"));
    }
    std::this_thread::sleep_for(kPause);
  }
}

// With no call in progress there are no local references, so the epoch can stay.
void CheckedContext::clear(JNIEnv* /*env*/) {
  disown_monitors();
  if (ResourceTable* held = state_.table_if_any()) {
    if (!state_.quota.is_empty()) {
      held->end_all();
    }
    held->exports->abandon(state_.instance);
  }
}

Leaks CheckedContext::scan(JNIEnv* /*env*/) {
  try {
    if (ResourceTable* held = state_.table_if_any()) {
      return held->scan(state_.library.policy.sweep_references);
    }
    state_.instance.scan({});
    return {};
  } catch (...) {
    end_and_rethrow();
  }
}

Holdings CheckedContext::holdings() const {
  const ResourceTable* held = state_.table_if_any();
  Holdings all = held != nullptr ? held->holdings() : Holdings{};
  all.non_daemon_threads = state_.non_daemon_threads;
  return all;
}

}  // namespace cheri_jni::boundary
