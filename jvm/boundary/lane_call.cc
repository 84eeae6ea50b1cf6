#include "jvm/boundary/lane_call.h"

#include "jvm/boundary/call.h"
#include "jvm/boundary/native_method.h"

namespace cheri_jni::boundary {

// An array that an earlier call left on loan would have to be placed before the sandbox runs.
Host* CheckedRealm::open_lane(JNIEnv* env, LaneCall& lane) {
  constexpr std::uint32_t kCallsPerBatch = 1 << 13;
  ThreadState& thread = ThreadState::current();
  if (thread.frame != 0 || has_kept_arrays()) {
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
    result = static_cast<Call&>(*ThreadState::current().lane_host).finish_in_lane(result, leave, stays_open);
    stays_open = stays_open && !has_kept_arrays();
    return result;
  } catch (...) {
    end_and_rethrow();
  }
}

// This is the thread's only call, so the table is empty.
[[gnu::noinline]] void Call::seal_lane_arguments() {
  const auto& method = static_cast<const DescribedMethod&>(*lane_->method);
  native_owner_ = &method.owner(env_);
  thread_.frame = first_frame_;
  Word turned = lane_->turned - method.references.size() * lane_->stride;
  const auto add = [&](jobject object) -> Local& {
    return thread_.locals.add_as(std::rotr(turned, HandleSource::kTurn), object, epoch_, first_frame_);
  };
  mark_receiver(add(lane_->references[0]), method.is_static);
  for (const DescribedMethod::Parameter& parameter : method.references) {
    turned += lane_->stride;
    if (jobject object = lane_->references[parameter.index - 1]) {
      mark_argument(add(object), parameter.sort);
    }
  }
}

inline abi::Result Call::finish_in_lane(abi::Result result, bool (*leave)(), bool& stays_open) {
  struct Finisher {
    ~Finisher() {
      call.finish();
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
  if (const DeclaredType& type = static_cast<const DescribedMethod&>(*lane_->method).result; type.type() == Type::kObject) {
    wake();
    result.integer = reinterpret_cast<Word>(unseal_result(Untrusted<jobject>(result.integer), type));
  }
  stays_open = is_open;
  return result;
}

}  // namespace cheri_jni::boundary
