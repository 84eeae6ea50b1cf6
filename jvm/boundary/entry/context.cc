#include "jvm/boundary/entry/context.h"

#include <chrono>
#include <thread>

#include "jvm/boundary/call/call.h"
#include "jvm/boundary/entry/native_method.h"

namespace cheri_jni::boundary {
namespace {

// The bits of a register beyond its argument's type may be the JVM's leftovers.
Word narrow(Type type, Word word) {
  switch (type) {
    case Type::kBoolean:
      return static_cast<jboolean>(word);
    case Type::kByte:
      return static_cast<Word>(jlong{static_cast<jbyte>(word)});
    case Type::kChar:
      return static_cast<jchar>(word);
    case Type::kShort:
      return static_cast<Word>(jlong{static_cast<jshort>(word)});
    case Type::kInt:
      return static_cast<Word>(jlong{static_cast<jint>(word)});
    case Type::kFloat:
      return static_cast<std::uint32_t>(word);
    default:
      return word;
  }
}

}  // namespace

CheckedContext::~CheckedContext() {
  Monitors::disown(*this);
  delete table_.load();
}

[[gnu::noinline]] ResourceTable& CheckedContext::table() {
  ResourceTable* current = table_.load();
  if (current == nullptr) {
    auto made = std::make_unique<ResourceTable>(instance, quota);
    if (table_.compare_exchange_strong(current, made.get())) {
      current = made.release();
    }
  }
  return *current;
}

void CheckedContext::end_and_rethrow() {
  try {
    throw;
  } catch (const Fault& fault) {
    if (fault.ends_instance()) {
      instance.terminate(fault);
    }
    throw;
  } catch (const std::exception& error) {
    const bool is_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
    const Fault fault(is_memory ? Reason::kLimitExceeded : Reason::kUnavailable,
                      is_memory ? "the JVM's process is out of memory" : error.what());
    instance.terminate(fault);
    throw Fault(fault);
  }
}

abi::Result CheckedContext::call_hook(JNIEnv* env, EntryPoint hook) {
  Call call(*this, env, nullptr);
  const abi::Result result =
      instance.call(hook, {.integers = {symbols_.machine}, .floats = {}, .stack = nullptr, .stack_words = 0}, call);
  call.check_return();
  return result;
}

// What JNI_OnLoad looks up is of use only to the loader that it looked in, so that should be the caller's.
void CheckedContext::note_starter(JNIEnv* env) {
  jmethodID method = nullptr;
  jlocation location = 0;
  jclass declaring = nullptr;
  starter_ = {};
  if (jvm.jvmti->GetFrameLocation(nullptr, 0, &method, &location) == JVMTI_ERROR_NONE) {
    check_jvmti(jvm.jvmti->GetMethodDeclaringClass(method, &declaring));
    const LocalReference caller(env, declaring);
    if (library.access.is_owner_class(JavaClass::of(env, declaring))) {
      starter_ = GlobalReference(env, declaring, Strength::kWeak);
    }
  }
}

LocalReference CheckedContext::home(JNIEnv* env) {
  LocalReference starter(env, starter_ ? env->NewLocalRef(starter_.get()) : nullptr);
  return starter ? std::move(starter) : library.access.first_owner_class(env);
}

jint CheckedContext::start(JNIEnv* env) {
  try {
    if (library.access.has_owners_in_many_loaders()) {
      note_starter(env);
    }
    {
      Call call(*this, env, nullptr);
      instance.start(call);
    }
    symbols_ = library.symbols_of(instance);
    return symbols_.on_load ? static_cast<jint>(call_hook(env, *symbols_.on_load).integer) : JNI_VERSION_1_1;
  } catch (...) {
    end_and_rethrow();
  }
}

void CheckedContext::unload(JNIEnv* env) {
  try {
    if (const std::optional<EntryPoint> hook = instance.find_function("JNI_OnUnload", "vll")) {
      call_hook(env, *hook);
    }
  } catch (...) {
    end_and_rethrow();
  }
}

void CheckedContext::finish(JNIEnv* env) {
  try {
    Call call(*this, env, nullptr);
    instance.finish(call);
  } catch (...) {
    end_and_rethrow();
  }
}

abi::Result CheckedContext::call(const NativeMethod& method, EntryPoint function, const abi::Arguments& arguments) {
  using Place = DescribedMethod::Place;
  const auto& described = static_cast<const DescribedMethod&>(method);
  auto* env = reinterpret_cast<JNIEnv*>(arguments.integers[0]);
  try {
    const JavaClass& owner = described.owner(env);
    Call call(*this, env, &owner);

    // Only what the method declares is copied: the other registers hold the JVM's addresses.
    Word stack[abi::kMaximumStackWords];
    abi::Arguments sealed{
        .integers = {symbols_.environment}, .floats = {}, .stack = stack, .stack_words = described.stack_words};
    sealed.integers[1] = call.seal_argument(reinterpret_cast<jobject>(arguments.integers[1]),
                                            Call::facts_of_receiver(&owner, described.is_static));
    for (const auto [type, kind, place, index] : described.parameters) {
      const bool in_integer = place == Place::kIntegerRegister;
      Word word = (in_integer               ? arguments.integers
                   : place == Place::kStack ? arguments.stack
                                            : arguments.floats)[index];
      if (type != Type::kObject) {
        word = narrow(type, word);
      } else if (word != 0) {
        word = call.seal_argument(reinterpret_cast<jobject>(word), {.kind = kind});
      }
      (in_integer ? sealed.integers : place == Place::kStack ? stack : sealed.floats)[index] = word;
    }

    abi::Result result = instance.call(function, sealed, call);
    call.check_return();
    if (described.result.type() == Type::kObject) {
      result.integer = reinterpret_cast<Word>(call.unseal_result(Untrusted<jobject>(result.integer), described.result));
    }
    return result;
  } catch (...) {
    end_and_rethrow();
  }
}

void CheckedContext::adopt_thread(const std::function<void(Host&)>& serve) {
  try {
    Call call(*this, nullptr, nullptr);
    serve(call);
  } catch (...) {
    end_and_rethrow();
  }
}

void CheckedContext::revoke(const std::function<void()>& close_fast_paths) {
  const std::lock_guard lock(revoking_);
  const std::uint64_t ended_epoch = quota.epoch();
  quota.renew_epoch();
  close_fast_paths();
  if (ResourceTable* held = table_if_any()) {
    held->end_all();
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
  for (int pauses = 0; ArraysInPlace::is_any_placed(ended_epoch); ++pauses) {
    if (pauses == kPatience) {
      instance.terminate(Fault(Reason::kUseAfterFree, "a call went on using an array that had been revoked"));
    }
    std::this_thread::sleep_for(kPause);
  }
}

// With no call in progress there are no local references, so the epoch can stay.
void CheckedContext::clear(JNIEnv* /*env*/) {
  Monitors::disown(*this);
  if (ResourceTable* held = table_if_any()) {
    if (!quota.is_empty()) {
      held->end_all();
    }
    held->exports->abandon(instance);
  }
}

Leaks CheckedContext::scan(JNIEnv* /*env*/) {
  try {
    if (ResourceTable* held = table_if_any()) {
      return held->scan(library.policy.sweep_references);
    }
    instance.scan({});
    return {};
  } catch (...) {
    end_and_rethrow();
  }
}

Holdings CheckedContext::holdings() const {
  const ResourceTable* held = table_if_any();
  Holdings all = held != nullptr ? held->holdings() : Holdings{};
  all.non_daemon_threads = non_daemon_threads;
  return all;
}

}  // namespace cheri_jni::boundary
