#include "jvm/boundary/fast_call.h"

#include "jvm/boundary/call/call.h"
#include "jvm/boundary/entry/native_method.h"

namespace cheri_jni::boundary {

// An array that an earlier call left on loan would have to be placed, or its copy updated, before the sandbox runs.
Host* CheckedContext::open_fast_path(JNIEnv* env, FastCall& fast_path) {
  constexpr std::uint32_t kCallsPerBatch = 1 << 13;
  ThreadState& thread = ThreadState::current();
  if (thread.frame != 0 || has_kept_arrays() || !thread.arrays.is_empty()) {
    return nullptr;
  }
  if (fast_path.calls_left <= 0) {
    const HandleSource::Batch batch = HandleSource::reserve(kCallsPerBatch * std::size(fast_path.references));
    fast_path.turned = batch.turned;
    fast_path.stride = batch.stride;
    fast_path.calls_left = kCallsPerBatch;
  }
  fast_path.environment = symbols_.environment;
  thread.fast_path_host = std::make_unique<Call>(*this, env, fast_path);
  return thread.fast_path_host.get();
}

abi::Result CheckedContext::finish_fast_call(abi::Result result, bool (*leave)(), bool& stays_open) {
  try {
    ThreadState& thread = ThreadState::current();
    result = static_cast<Call&>(*thread.fast_path_host).finish_on_fast_path(result, leave, stays_open);
    stays_open = stays_open && !has_kept_arrays() && thread.arrays.is_empty();
    return result;
  } catch (...) {
    end_and_rethrow();
  }
}

[[gnu::noinline]] void Call::seal_fast_path_arguments() {
  const FastCall& fast_path = *fast_path_;
  const auto& method = static_cast<const DescribedMethod&>(*fast_path.method);
  const JavaClass* owner = &method.owner(env_);
  ThreadState& thread = thread_;
  Local* const first = thread.locals.fast_path_arguments();
  Local* next = first;
  Word turned = fast_path.turned - method.references.size() * fast_path.stride;
  const auto add = [&, epoch = epoch_](jobject object, const ObjectFacts& facts) {
    new (next++) Local{.handle = std::rotr(turned, HandleSource::kTurn),
                       .epoch = epoch,
                       .object = object,
                       .frame = 1,
                       .is_argument = true,
                       .facts = facts};
  };
  add(fast_path.references[0], facts_of_receiver(owner, method.is_static));
  for (const DescribedMethod::Parameter& parameter : method.references) {
    turned += fast_path.stride;
    if (jobject object = fast_path.references[parameter.index - 1]) {
      add(object, {.kind = parameter.kind});
    }
  }
  thread.locals.set_fast_path_argument_count(next - first);
  thread.frame = 1;
  native_owner_ = owner;
}

[[gnu::always_inline]] abi::Result Call::finish_on_fast_path(abi::Result result, bool (*leave)(), bool& stays_open) {
  struct Finisher {
    [[gnu::always_inline]] ~Finisher() {
      call.finish();
      call.thread_.locals.set_fast_path_argument_count(0);
      call.is_awake_ = false;
      call.is_holding_ = true;
      call.has_looked_for_kept_ = false;
      call.may_have_exception_ = false;
    }
    Call& call;
  };
  const Finisher finisher{*this};
  const bool is_open = leave();
  check_return();
  if (const DeclaredType& type = static_cast<const DescribedMethod&>(*fast_path_->method).result;
      type.type() == Type::kObject) {
    wake();
    result.integer = reinterpret_cast<Word>(unseal_result(Untrusted<jobject>(result.integer), type));
  }
  stays_open = is_open;
  return result;
}

}  // namespace cheri_jni::boundary
