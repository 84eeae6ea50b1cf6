#include "jvm/boundary/call/call.h"

#include <exception>

namespace cheri_jni::boundary {

[[gnu::noinline]] void Call::throw_for_null() { throw_java(java(), "java/lang/NullPointerException"); }

void Call::track_locals() {
  if (references.in_use() > UseTracker::kGuaranteedLocals) {
    track(&UseTracker::use_locals, references.in_use());
  }
}

Word Call::seal(jobject local, const ObjectFacts& facts) {
  if (local == nullptr) {
    return 0;
  }
  const Word handle = references.seal(local, facts);
  track_locals();
  return handle;
}

void Call::push_frame() {
  references.push_frame();
  track_locals();
}

bool Call::wants_requests() {
  if (!attachment.attach_for_host()) {
    return true;  // The request itself is then refused.
  }
  if (!attachment.has_exception()) {
    return library().delegate.wants_requests(jni());
  }
  const ExceptionSetAside set_aside(jni());
  return library().delegate.wants_requests(jni());
}

CallExtras& Call::extras() {
  if (!extras_) {
    extras_ = std::make_unique<CallExtras>(log());
  }
  return *extras_;
}

void Call::release_frames_and_monitors(bool may_keep_monitors) {
  if (jni() != nullptr && thread().monitors.may_hold_any()) {
    const bool has_failed = std::uncaught_exceptions() != 0;
    thread().monitors.leave(jni(), context_, references.first_frame(), may_keep_monitors && !has_failed);
  }
  extras_.reset();
  if (native_owner == nullptr) {
    references.delete_all(jni());
  }
}

[[gnu::noinline]] void Call::clean_up() noexcept {
  if (!thread().arrays.is_empty()) {
    thread().arrays.leave(jni(), references.first_frame());
  }
  release_frames_and_monitors(!attachment.is_sandbox_thread());
  if (attachment.is_sandbox_thread() && jni() != nullptr) {
    jni()->ExceptionClear();  // HotSpot reports it only for a thread that detaches itself.
    attachment.detach(context_.non_daemon_threads);
  }
}

void Call::detach() {
  if (jni() != nullptr) {
    arrays.let_go(jni());  // Copies of arrays can be written back only while the thread is attached.
    release_frames_and_monitors(false);
    attachment.detach(context_.non_daemon_threads);
  }
}

}  // namespace cheri_jni::boundary
