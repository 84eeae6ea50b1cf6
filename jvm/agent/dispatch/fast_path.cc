#include "jvm/agent/dispatch/fast_path.h"

#include "jvm/agent/dispatch/scopes.h"
#include "jvm/agent/lifecycle/object_scope.h"
#include "jvm/agent/reporting/exceptions.h"
#include "libcheri-jni/capability/fast_path.h"

namespace cheri_jni::agent {
namespace {

// A fast path points into what the boundary and the runtime keep for its thread, which may yet call Java while it
// exits. This is made after theirs, and so is destroyed first.
bool is_exiting() {
  static constinit thread_local bool has_begun = false;
  struct Watch {
    ~Watch() {
      has_begun = true;
      if (this_threads_calls != nullptr) {
        this_threads_calls->fast_path.version = 0;
      }
    }
  };
  static thread_local const Watch watch;
  return has_begun;
}

// Gives the lowest stack pointer with which a call may enter.
std::optional<std::uintptr_t> open_in_engine(FastPath& fast_path, SandboxInstance& instance, Host& host) {
  if (binary::translated::open_fast_path(fast_path.translated, instance.engine(), host, fast_path.version)) {
    const std::span<const AtomicEntry> functions = instance.entries().entries();
    fast_path.functions = functions.data();
    fast_path.function_count = functions.size();
    return 0;
  }
  fast_path.translated.run = nullptr;
  return instance.entries().is_empty() ? capability::open_fast_path(instance.engine(), host, fast_path.version)
                                       : std::nullopt;
}

bool leave_engine() {
  binary::translated::FastPath& translated = this_threads_calls->fast_path.translated;
  return translated.run != nullptr ? binary::translated::leave_fast_path(translated) : capability::leave_fast_path();
}

}  // namespace

void FastPathTarget::describe(const BoundMethod& bound) {
  const boundary::DescribedMethod& declaration = bound.declaration();
  if (const std::optional<std::uint8_t> registers = declaration.reference_registers()) {
    method = &declaration;
    references = *registers;
    index = bound.index();
    narrowings = declaration.integer_registers;
    for (const Parameter& parameter : declaration.register_references) {
      narrowings[parameter.index].mask = ~Word{0};
    }
    for (const auto& [parameter, narrowing] : declaration.others) {
      float_masks[parameter.index] = narrowing.mask;
    }
  }
}

void FastPathTarget::publish(const std::atomic<std::uint64_t>& sandbox_version, std::optional<EntryPoint> entry) {
  function = entry ? capability::fast_path_address_of(*entry) : 0;
  version = &sandbox_version;
}

void offer_fast_path(JNIEnv* env, CurrentCall& call, InstanceHolder& holder, SandboxInstance& instance,
                     const std::atomic<std::uint64_t>& sandbox_version) {
  FastPath& fast_path = this_threads_calls->fast_path;
  if (is_exiting()) {
    return;
  }
  // Whatever changes after this is read also changes the sandbox's version.
  const std::uint64_t version = sandbox_version;
  if (instance.status().is_closed() || instance.activity != SandboxInstance::Activity::kActive) {
    return;
  }
  Host* host = instance.context().open_fast_path(env, fast_path.call);
  const std::optional<std::uintptr_t> floor =
      host != nullptr ? open_in_engine(fast_path, instance, *host) : std::nullopt;
  if (floor) {
    fast_path.lead_to(instance);
    fast_path.holder = &holder;
    fast_path.env = env;
    fast_path.stack_floor = *floor;
    fast_path.count = &call.counter();
    fast_path.sandbox_version = &sandbox_version;
    fast_path.version = version;
  }
}

}  // namespace cheri_jni::agent

extern "C" bool cheri_jni_is_last_object(JNIEnv* env, jobject receiver) noexcept {
  return cheri_jni::agent::is_last_object(env, receiver);
}

// For a call that needs more than native_entry.S does by itself. A failure becomes a pending exception.
extern "C" cheri_jni::abi::Result cheri_jni_finish_fast_call(cheri_jni::agent::ThreadCalls& thread,
                                                             cheri_jni::abi::Result returned) noexcept {
  using namespace cheri_jni::agent;
  FastPath& fast_path = thread.fast_path;
  JNIEnv* env = fast_path.env;
  auto& sandbox = static_cast<Sandbox&>(fast_path.instance->sandbox());
  cheri_jni::abi::Result result{};
  try {
    CurrentCall call(thread);
    result = in_held_instance(
        env, call, sandbox, *fast_path.holder,
        [&](SandboxInstance& instance) {
          bool stays_open = false;
          const cheri_jni::abi::Result finished =
              instance.context().finish_fast_call(returned, leave_engine, stays_open);
          if (!stays_open) {
            fast_path.version = 0;
          }
          return finished;
        },
        nullptr, fast_path.instance);
  } catch (...) {
    fast_path.version = 0;
    throw_to_java(env, sandbox.name, cheri_jni::current_fault());
  }
  flush_events(env);
  return result;
}
