#include "jvm/boundary/entry/call_host.h"

#include "jvm/boundary/borrow/copy_loans.h"
#include "jvm/boundary/checks/members.h"

namespace cheri_jni::boundary {

void CallHost::begin(Guest& guest) {
  call.arrays.set_guest(guest);
  begin_if_idle();
  if (!is_idle) {
    call.arrays.hold_again(call.jni());
  }
}

[[gnu::noinline]] Word CallHost::serve(Guest& guest, Word operation, const HostArguments& arguments) {
  const Function& function = function_for(operation);
  call.arrays.set_guest(guest);
  prepare_call();
  Word result = 0;
  try {
    const bool is_plain = !call.attachment.may_have_exception() && call.extras_if_any() == nullptr &&
                          call.attachment.is_attached() && call.context().quota.epoch() == call.references.epoch();
    result = is_plain ? function.handler(call, function.type, arguments) : serve_carefully(function, arguments);
  } catch (...) {
    result = recover(function);
  }
  call.arrays.hold(call.jni());
  return result;
}

[[gnu::noinline]] Word CallHost::serve_carefully(const Function& function, const HostArguments& arguments) {
  if (call.context().quota.epoch() != call.references.epoch()) {
    call.references.catch_up_with_epoch();
    call.arrays.hold_again(call.jni());
  }
  if (!call.attachment.is_attached() && function.needs_attachment) {
    fail(Reason::kJniMisuse, "this thread is not attached to the JVM");
  }
  const bool is_forbidden_while_pending = function.when_pending == WhenPending::kTolerated;
  if (CallExtras* extras = call.extras_if_any()) {
    extras->global_in_transit.reset();
    extras->loan_in_transit.reset();
    call.track(&UseTracker::before_function, function.name, is_forbidden_while_pending);
  }
  if (function.when_pending == WhenPending::kAllowed || !call.attachment.has_exception()) {
    return function.handler(call, function.type, arguments);
  }
  if (is_forbidden_while_pending) {
    call.log().note(ToleratedUse::kCallWhilePending);
  }
  const ExceptionSetAside set_aside(call.jni());
  const Word result = function.handler(call, function.type, arguments);
  call.attachment.expect_exception();  // The handler may have found none.
  return result;
}

// In a handler. Gives the function's result, unless the failure is the sandbox's.
[[gnu::noinline]] Word CallHost::recover(const Function& function) {
  try {
    throw;
  } catch (const JavaThrew&) {
    call.attachment.expect_exception();
    return function.failure_value;
  } catch (const InstanceEnded&) {
    return function.failure_value;
  } catch (const std::exception&) {
    const Fault fault = current_fault();
    if (!fault.ends_instance() || call.context().instance.has_ended()) {
      throw Fault(fault);
    }
    fail(fault.reason(), function.name, ": ", fault.what());
  }
}

// These go through the usual checks. Fields and elements are not prefetched: another thread could change one, and tell
// the library so before it asks.
std::optional<Word> CallHost::prefetch(Word operation, Word argument) {
  constexpr Word kLongestString = 1024;
  const Word index = operation - CHERI_JNI_ENV_FUNCTION;
  const bool is_size = index == CHERI_JNI_SLOT(GetArrayLength).index ||
                       index == CHERI_JNI_SLOT(GetStringLength).index ||
                       index == CHERI_JNI_SLOT(GetDirectBufferCapacity).index;
  const bool is_text = index == CHERI_JNI_SLOT(GetStringUTFChars).index ||
                       index == CHERI_JNI_SLOT(GetStringChars).index ||
                       index == CHERI_JNI_SLOT(GetStringUTFLength).index;
  if ((!is_size && !is_text) || call.thread().locals.find(argument) == nullptr) {
    return std::nullopt;
  }
  try {
    Guest& guest = call.arrays.guest();
    if (is_text &&
        serve(guest, CHERI_JNI_ENV_FUNCTION + CHERI_JNI_SLOT(GetStringLength).index, {argument}) > kLongestString) {
      return std::nullopt;
    }
    return serve(guest, operation, {argument});
  } catch (const Fault&) {
    return std::nullopt;  // The sandbox has done nothing wrong yet.
  }
}

// A revocation since then has ended all that the operation could name, which was no mistake of the sandbox's.
void CallHost::serve_postponed(Guest& guest, Word operation, const HostArguments& arguments) {
  const auto was_revoked = [&] { return call.context().quota.epoch() != settled_epoch_; };
  try {
    if (!was_revoked()) {
      serve(guest, operation, arguments);
    }
  } catch (const Fault&) {
    if (!was_revoked()) {
      throw;
    }
  }
}

void CallHost::before_wait(Guest& guest) {
  call.arrays.set_guest(guest);
  prepare_call();
  ++waits_;
  call.arrays.let_go(call.jni());
}

void CallHost::after_wait(Guest& /*guest*/) {
  if (--waits_ == 0) {
    call.arrays.hold_again(call.jni());
  }
}

bool CallHost::permits(const Request& request) {
  if (!call.attachment.attach_for_host()) {
    return false;
  }
  prepare_call();
  const ExceptionSetAside set_aside(call.java());
  return call.library().delegate.permits(call.jni(), request);
}

// The JVM ignores the result of a method that throws, and C often returns rubbish then.
jobject CallHost::unseal_result(Untrusted<jobject> handle, const DeclaredType& type) {
  prepare_call();
  if (call.attachment.has_exception()) {
    return nullptr;
  }
  call.references.catch_up_with_epoch();
  try {
    const Object object = call.unseal_or_null(handle);
    jobject result = TypedReference(call, object, type, *call.native_owner).get();
    return result == nullptr || object.local() != nullptr ? result : call.jni()->NewLocalRef(result);
  } catch (const JavaThrew&) {
    return nullptr;
  } catch (const Fault& fault) {
    fail(fault.reason(), "the native method's result: ", fault.what());
  }
}

}  // namespace cheri_jni::boundary
