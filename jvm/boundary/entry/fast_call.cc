// The boundary's side of calls on the fast path.
#include "jvm/boundary/fast_call.h"

#include "jvm/boundary/entry/argument_arrays.h"
#include "jvm/boundary/entry/call_host.h"
#include "jvm/boundary/entry/context.h"
#include "jvm/boundary/entry/native_method.h"

namespace cheri_jni::boundary {
namespace {

// Serves one call on the fast path after another. Between them it holds nothing, and may outlive its JNI context.
class FastPathHost final : public CallHost {
 public:
  FastPathHost(ContextState& context, JNIEnv* env, const FastCall& fast_call)
      : CallHost(context, env, nullptr), fast_call_(fast_call) {
    call.references.close();
    await_next_call();
  }

  // Its epoch names its JNI context, which may be gone.
  [[nodiscard]] bool is_for(const ContextState& context, JNIEnv* env, const FastCall& fast_call) const {
    return call.references.epoch() == context.quota.epoch() && call.jni() == env && &fast_call_ == &fast_call;
  }

  Word serve(Guest& guest, Word operation, const HostArguments& arguments) override {
    return has_arguments_to_enter_ ? serve_without_tables(guest, operation, arguments)
                                   : CallHost::serve(guest, operation, arguments);
  }

  void end(Guest& guest) noexcept override {
    if (arrays_.has_loans()) {
      arrays_.end();
    }
    CallHost::end(guest);
  }

  [[gnu::always_inline]] abi::Result finish(abi::Result result, bool (*leave)(), bool& stays_open) {
    struct Finisher {
      [[gnu::always_inline]] ~Finisher() {
        if (!host.has_arguments_to_enter_ || Monitors::are_any_kept()) {
          host.call.finish();
        }
        host.await_next_call();
      }
      FastPathHost& host;
    };
    const Finisher finisher{*this};
    const bool is_open = leave();
    result = accept_result(result, described().result);
    stays_open = is_open;
    return result;
  }

 private:
  [[gnu::noinline]] Word serve_without_tables(Guest& guest, Word operation, const HostArguments& arguments) {
    const std::optional<Word> result = arrays_.serve(guest, operation, arguments);
    return result ? *result : CallHost::serve(guest, operation, arguments);
  }

  [[nodiscard]] const DescribedMethod& described() const {
    return static_cast<const DescribedMethod&>(*fast_call_.method);
  }

  void await_next_call() {
    call.arrays.hold_nothing();
    call.attachment.expect_exception(false);
    has_arguments_to_enter_ = true;
    is_idle = true;
  }

  void enter_arguments() override {
    const auto& method = described();
    const JavaClass* owner = &method.owner(call.jni());
    call.references.open_again();
    call.references.seal_register(fast_call_.handles.before(1 + method.references.size()).next(),
                                  fast_call_.references[0], facts_of_receiver(owner, method.is_static));
    any_argument(fast_call_, [&](const FastCall::Argument& argument) {
      call.references.seal_register(argument.handle, argument.object,
                                    {.kind = argument.kind, .length = arrays_.known_length(argument)});
      return false;
    });
    call.native_owner = owner;
    if (arrays_.has_loans()) {
      arrays_.hand_over();
    }
  }

  const FastCall& fast_call_;
  ArgumentArrays arrays_{call, fast_call_};
};

}  // namespace

// An array that an earlier call left on loan would have to be placed, or its copy updated, before the sandbox runs.
Host* CheckedContext::open_fast_path(JNIEnv* env, FastCall& fast_path) {
  constexpr std::uint32_t kCallsPerBatch = 1 << 13;
  ThreadState& thread = ThreadState::current();
  if (thread.frame != 0 || state_.has_kept_arrays() || !thread.arrays.is_empty()) {
    return nullptr;
  }
  if (fast_path.calls_left <= 0) {
    fast_path.handles = HandleSource::reserve(kCallsPerBatch * FastCall::kMostReferences);
    fast_path.calls_left = kCallsPerBatch;
  }
  fast_path.environment = symbols_.environment;
  if (!thread.fast_path_host || !static_cast<FastPathHost&>(*thread.fast_path_host).is_for(state_, env, fast_path)) {
    thread.fast_path_host = std::make_unique<FastPathHost>(state_, env, fast_path);
  }
  return thread.fast_path_host.get();
}

abi::Result CheckedContext::finish_fast_call(abi::Result result, bool (*leave)(), bool& stays_open) {
  try {
    ThreadState& thread = ThreadState::current();
    result = static_cast<FastPathHost&>(*thread.fast_path_host).finish(result, leave, stays_open);
    stays_open = stays_open && !state_.has_kept_arrays() && thread.arrays.is_empty();
    return result;
  } catch (...) {
    end_and_rethrow();
  }
}

}  // namespace cheri_jni::boundary
