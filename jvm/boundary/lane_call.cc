#include "jvm/boundary/lane_call.h"

#include "jvm/boundary/call.h"
#include "jvm/boundary/native_method.h"

namespace cheri_jni::boundary {

// An array that an earlier call left on loan would have to be placed, or its copy updated, before the sandbox runs.
Host* CheckedRealm::open_lane(JNIEnv* env, LaneCall& lane) {
  constexpr std::uint32_t kCallsPerBatch = 1 << 13;
  ThreadState& thread = ThreadState::current();
  if (thread.frame != 0 || has_kept_arrays() || !thread.arrays.is_empty()) {
    return nullptr;
  }
  if (lane.calls_left <= 0) {
    const HandleSource::Batch batch = HandleSource::reserve(kCallsPerBatch * std::size(lane.references));
    lane.turned = batch.turned;
    lane.stride = batch.stride;
    lane.calls_left = kCallsPerBatch;
  }
  lane.environment = symbols_.environment;
  thread.lane_host = std::make_unique<Call>(*this, env, lane);
  return thread.lane_host.get();
}

abi::Result CheckedRealm::finish_lane_call(abi::Result result, bool (*leave)(), bool& stays_open) {
  try {
    ThreadState& thread = ThreadState::current();
    result = static_cast<Call&>(*thread.lane_host).finish_in_lane(result, leave, stays_open);
    stays_open = stays_open && !has_kept_arrays() && thread.arrays.is_empty();
    return result;
  } catch (...) {
    end_and_rethrow();
  }
}

[[gnu::noinline]] void Call::seal_lane_arguments() {
  const LaneCall& lane = *lane_;
  const auto& method = static_cast<const DescribedMethod&>(*lane.method);
  const JavaClass* owner = &method.owner(env_);
  ThreadState& thread = thread_;
  Local* const first = thread.locals.lane_arguments();
  Local* next = first;
  Word turned = lane.turned - method.references.size() * lane.stride;
  const auto add = [&, epoch = epoch_](jobject object, const Knowledge& knowledge) {
    new (next++) Local{.handle = std::rotr(turned, HandleSource::kTurn),
                       .epoch = epoch,
                       .object = object,
                       .frame = 1,
                       .is_argument = true,
                       .knowledge = knowledge};
  };
  add(lane.references[0], knowledge_of_receiver(owner, method.is_static));
  for (const DescribedMethod::Parameter& parameter : method.references) {
    turned += lane.stride;
    if (jobject object = lane.references[parameter.index - 1]) {
      add(object, {.sort = parameter.sort});
    }
  }
  thread.locals.set_lane_argument_count(next - first);
  thread.frame = 1;
  native_owner_ = owner;
}

[[gnu::always_inline]] abi::Result Call::finish_in_lane(abi::Result result, bool (*leave)(), bool& stays_open) {
  struct Finisher {
    [[gnu::always_inline]] ~Finisher() {
      call.finish();
      call.thread_.locals.set_lane_argument_count(0);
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
  if (const DeclaredType& type = static_cast<const DescribedMethod&>(*lane_->method).result;
      type.type() == Type::kObject) {
    wake();
    result.integer = reinterpret_cast<Word>(unseal_result(Untrusted<jobject>(result.integer), type));
  }
  stays_open = is_open;
  return result;
}

}  // namespace cheri_jni::boundary
