// A call's life: serving it, waiting, and unwinding it.
#include "jvm/boundary/call/call.h"

#include <exception>

#include "jvm/boundary/functions/function_table.h"

namespace cheri_jni::boundary {

void Call::begin(Guest& guest) {
  guest_ = &guest;
  is_holding_ = true;
  if (!thread_.arrays.is_empty() || context_.has_kept_arrays()) {
    hold();
  }
}

void Call::end(Guest& /*guest*/) noexcept { let_go(); }

[[gnu::noinline]] void Call::hold() {
  is_holding_ = true;
  ArraysInPlace& arrays = thread_.arrays;
  if (context_.has_kept_arrays() && (!has_looked_for_kept_ || times_left_seen_ != arrays.times_left())) [[unlikely]] {
    has_looked_for_kept_ = true;
    times_left_seen_ = arrays.times_left();
    arrays.take_kept(context_, context_.quota.epoch(), first_frame_);
  }
  if (!arrays.is_empty()) {
    arrays.hold(env_, *guest_, context_, context_.quota.epoch());
  }
}

void Call::before_wait(Guest& guest) {
  guest_ = &guest;
  wake();
  ++waits_;
  let_go();
}

void Call::after_wait(Guest& /*guest*/) {
  if (--waits_ == 0) {
    hold();
  }
}

bool Call::wants_requests() {
  if (!attach_for_host()) {
    return true;  // And `permits` refuses.
  }
  if (!has_exception()) {
    return library().delegate.wants_requests(env_);
  }
  const ExceptionSetAside set_aside(env_);
  return library().delegate.wants_requests(env_);
}

bool Call::permits(const Request& request) {
  if (!attach_for_host()) {
    return false;
  }
  wake();
  const ExceptionSetAside set_aside(java());
  return library().delegate.permits(env_, request);
}

void Call::check_state(const Function& function) {
  if (!is_attached_ && function.needs_attachment) {
    fail(Reason::kJniMisuse, "this thread is not attached to the JVM");
  }
  if (!extras_) {
    return;
  }
  extras_->global_in_transit.reset();
  extras_->loan_in_transit.reset();
  if (function.when_pending == WhenPending::kTolerated && std::exchange(extras_->has_unchecked_call, false)) {
    library().note(ToleratedUse::kUncheckedException);
  }
  if (extras_->open_criticals != 0 && !std::string_view(function.name).ends_with("Critical")) {
    library().note(ToleratedUse::kCallWhileCritical);
  }
}

[[gnu::noinline]] Word Call::serve_carefully(const Function& function, const HostArguments& arguments) {
  if (const std::uint64_t epoch = context_.quota.epoch(); epoch != epoch_) {
    epoch_ = epoch;
    hold();
  }
  check_state(function);
  if (function.when_pending == WhenPending::kAllowed || !has_exception()) {
    return function.handler(*this, function.type, arguments);
  }
  if (function.when_pending == WhenPending::kTolerated) {
    library().note(ToleratedUse::kCallWhilePending);
  }
  const ExceptionSetAside set_aside(env_);
  const Word result = function.handler(*this, function.type, arguments);
  may_have_exception_ = true;  // The handler may have found none.
  return result;
}

Word Call::serve(Guest& guest, Word operation, const HostArguments& arguments) {
  const Function& function = function_for(operation);
  guest_ = &guest;
  wake();
  Word result = 0;
  try {
    const bool is_plain = !may_have_exception_ && !extras_ && is_attached_ && context_.quota.epoch() == epoch_;
    result = is_plain ? function.handler(*this, function.type, arguments) : serve_carefully(function, arguments);
  } catch (...) {
    result = recover(function);
  }
  if (!is_holding_) {
    hold();
  }
  return result;
}

// In a handler. Gives the function's result, unless the failure is the sandbox's.
[[gnu::noinline]] Word Call::recover(const Function& function) {
  try {
    throw;
  } catch (const JavaThrew&) {
    may_have_exception_ = true;
    return function.failure_value;
  } catch (const InstanceEnded&) {
    return function.failure_value;
  } catch (const std::bad_alloc&) {
    fail(Reason::kLimitExceeded, function.name, ": the JVM's process is out of memory");
  } catch (const Fault& fault) {
    if (!fault.ends_instance() || context_.instance.has_ended()) {
      throw;
    }
    fail(fault.reason(), function.name, ": ", fault.what());
  }
}

CallExtras& Call::extras() {
  if (!extras_) {
    extras_ = std::make_unique<CallExtras>();
  }
  return *extras_;
}

void Call::note_critical(bool opened) {
  constexpr std::chrono::milliseconds kLongHold{16};
  CallExtras& state = extras();
  const auto now = std::chrono::steady_clock::now();
  if (state.open_criticals == 0) {
    state.critical_since = now;
  }
  state.open_criticals = opened ? state.open_criticals + 1 : std::max(state.open_criticals, 1U) - 1;
  if (state.open_criticals == 0 && now - state.critical_since > kLongHold) {
    library().note(ToleratedUse::kLongCritical);
  }
}

void Call::note_java_call() {
  if (policy().log_sloppy_jni) {
    extras().has_unchecked_call = true;
  }
}

void Call::check_extras_at_return() {
  if (extras_->open_criticals != 0) {
    library().note(ToleratedUse::kCriticalAtReturn);
  }
}

void Call::release_frames_and_monitors(bool may_keep_monitors) {
  if (env_ != nullptr) {
    thread_.monitors.leave(env_, context_, first_frame_, may_keep_monitors);
  }
  extras_.reset();
  if (native_owner_ == nullptr) {
    while (thread_.locals.newest()->frame >= first_frame_) {
      env_->DeleteLocalRef(thread_.locals.newest()->object);
      thread_.locals.remove(*thread_.locals.newest());
    }
    thread_.frame = first_frame_;
  }
}

[[gnu::noinline]] void Call::clean_up() noexcept {
  if (!thread_.arrays.is_empty()) {
    thread_.arrays.leave(env_, first_frame_);
  }
  const bool has_failed = std::uncaught_exceptions() != 0;
  release_frames_and_monitors(!has_failed && !is_adopted_);
  if (is_adopted_ && env_ != nullptr) {
    env_->ExceptionClear();  // HotSpot reports it only for a thread that detaches itself.
    detach_from_jvm();
  }
}

// The JVM hands a pending exception to the handler for uncaught ones.
void Call::detach_from_jvm() {
  if (std::exchange(is_non_daemon_, false)) {
    --context_.non_daemon_threads;  // First, since the JVM may exit as soon as the thread has gone.
  }
  jvm.machine->DetachCurrentThread();
  env_ = nullptr;
  may_have_exception_ = false;
}

bool Call::attach_to_jvm(const char* name, jobject group, Attachment attachment) {
  JavaVMAttachArgs arguments{JNI_VERSION_1_8, const_cast<char*>(name), group};
  void* env = nullptr;
  const jint status = attachment == Attachment::kDaemon ? jvm.machine->AttachCurrentThreadAsDaemon(&env, &arguments)
                                                        : jvm.machine->AttachCurrentThread(&env, &arguments);
  env_ = status == JNI_OK ? static_cast<JNIEnv*>(env) : nullptr;
  return env_ != nullptr;
}

// The host may need Java on a thread that the sandbox has not attached.
bool Call::attach_for_host() {
  return env_ != nullptr || attach_to_jvm("cheri-jni library thread", nullptr, Attachment::kDaemon);
}

// The JVM would pass any object at all to Thread's constructor.
GlobalReference Call::unseal_thread_group(Untrusted<jobject> handle) {
  const Object group = unseal_or_null(handle);
  if (!group) {
    return {};
  }
  if (!JavaClass::of_object(env_, group.get()).extends("java.lang.ThreadGroup")) {
    group.fail_as_not("java.lang.ThreadGroup");
  }
  return {env_, group.get(), Strength::kStrong};
}

jint Call::attach(const char* name, Untrusted<jobject> group, Attachment attachment) {
  if (!group.is_null() && !attach_for_host()) {
    return JNI_ERR;
  }
  const GlobalReference checked_group = unseal_thread_group(group);
  if (env_ != nullptr) {
    detach_from_jvm();
  }
  is_attached_ = attach_to_jvm(name, checked_group.get(), attachment);
  if (is_attached_ && attachment == Attachment::kNonDaemon) {
    is_non_daemon_ = true;
    ++context_.non_daemon_threads;
  }
  return is_attached_ ? JNI_OK : JNI_ERR;
}

jint Call::detach() {
  if (!is_adopted_) {
    return JNI_ERR;
  }
  if (env_ != nullptr) {
    let_go();  // Copies of arrays can be written back only while the thread is attached.
    release_frames_and_monitors(false);
    detach_from_jvm();
  }
  is_attached_ = false;
  return JNI_OK;
}

}  // namespace cheri_jni::boundary
