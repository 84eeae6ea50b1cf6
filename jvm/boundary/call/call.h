// One call into a sandbox, as the handlers of JNI functions see it.
#pragma once

#include <jni.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "jvm/boundary/call/allocations.h"
#include "jvm/boundary/call/array_hold.h"
#include "jvm/boundary/call/attachment.h"
#include "jvm/boundary/call/references.h"
#include "jvm/boundary/call/state.h"

namespace cheri_jni::boundary {

// What only some calls need.
struct CallExtras {
  explicit CallExtras(JniLog& log) : uses(log) {}

  UseTracker uses;
  Allocations allocations;

  // The last thing handed out, which the scanner must not sweep before the sandbox has it.
  PinnedGlobal global_in_transit;
  std::shared_ptr<void> loan_in_transit;
};

class Call {
 public:
  // `env` is null on a thread that the sandbox started. Its maker must `finish` the call.
  [[gnu::always_inline]] Call(ContextState& context, JNIEnv* env, const JavaClass* native_class)
      : attachment(env),
        references(ThreadState::current(), context),
        arrays(thread().arrays, context, references.first_frame()),
        native_owner(native_class),
        context_(context) {}
  Call(const Call&) = delete;

  // Releases all that ends with the call.
  [[gnu::always_inline]] void finish() noexcept {
    if (extras_ || !thread().arrays.is_empty() || native_owner == nullptr || Monitors::are_any_kept()) [[unlikely]] {
      clean_up();
    }
    references.close();
  }

  // Does that early, for DetachCurrentThread on a thread that the sandbox started.
  void detach();

  // The JVM and the sandbox take turns. `java` lets go of the arrays held in place, and `guest` takes them again,
  // because an argument may point into one. So neither's result may be used once the other has been called. `jni` is
  // for functions that never allocate, block, throw or run Java, and is good at any time.
  [[nodiscard]] JNIEnv* jni() const { return attachment.env(); }
  [[nodiscard]] JNIEnv* java() {
    arrays.let_go(jni());
    attachment.expect_exception();
    return jni();
  }
  [[nodiscard]] Guest& guest() {
    arrays.hold(jni());
    return arrays.guest();
  }

  // These throw Fault for a handle that is not valid. They differ over null: `unseal` faults, and `unseal_or_throw`
  // throws NullPointerException, for the functions where HotSpot does.
  [[nodiscard, gnu::always_inline]] Object unseal_or_null(Untrusted<jobject> handle) {
    return references.unseal_or_null(jni(), handle);
  }
  [[nodiscard, gnu::always_inline]] Object unseal(Untrusted<jobject> handle) {
    Object object = unseal_or_null(handle);
    if (!object) [[unlikely]] {
      fail(Reason::kNullPointer, handle.is_null() ? "a reference that must not be null is null"
                                                  : "a weak reference's object has been collected");
    }
    return object;
  }
  [[nodiscard, gnu::always_inline]] Object unseal_or_throw(Untrusted<jobject> handle) {
    Object object = unseal_or_null(handle);
    if (!object) [[unlikely]] {
      throw_for_null();
    }
    return object;
  }
  [[nodiscard, gnu::always_inline]] Field unseal(Untrusted<jfieldID> id) const { return library().members.unseal(id); }
  [[nodiscard, gnu::always_inline]] Method unseal(Untrusted<jmethodID> id) const {
    return library().members.unseal(id);
  }

  // Takes over one of the JVM's local references, which may be null.
  Word seal(jobject local, const ObjectFacts& facts = {});
  void push_frame();

  // Has `make(env)` allocate an array or a string of about this size, if the sandbox can afford it, and seals that.
  template <typename Make>
  Word seal_made(std::uint64_t bytes, ObjectFacts facts, const Make& make) {
    const bool had_exception = attachment.may_have_exception();
    JNIEnv* env = java();
    const std::uint64_t weight = Allocations::weigh(thread(), policy().limits.memory, bytes);
    const auto room = weight != 0 ? std::optional(extras().allocations.find_room(env, context_, weight)) : std::nullopt;
    facts.is_made_by_sandbox = true;
    jobject made = make(env);
    attachment.expect_exception(had_exception || made == nullptr);
    const Word handle = seal(made, facts);
    if (room && made != nullptr) {
      extras_->allocations.add(env, made, handle, *room);
    }
    return handle;
  }

  // For each turn of a loop whose length the sandbox chooses: nothing else lets a timeout end it.
  void require_alive() const {
    if (context_.instance.has_ended()) {
      throw InstanceEnded{};
    }
  }

  // Whether the application has a say in what the policy allows.
  [[nodiscard]] bool wants_requests();

  [[nodiscard]] ContextState& context() const { return context_; }
  [[nodiscard]] LibraryState& library() const { return context_.library; }
  [[nodiscard]] AccessControl& access() const { return library().access; }
  [[nodiscard]] JniLog& log() const { return library().log; }
  [[nodiscard]] const Policy& policy() const { return library().policy; }
  [[nodiscard]] ThreadState& thread() const { return references.thread(); }

  [[nodiscard]] CallExtras& extras();
  [[nodiscard]] CallExtras* extras_if_any() const { return extras_.get(); }

  // Tells the call's UseTracker of an event, if the policy logs tolerated uses.
  template <typename... Arguments>
  void track(void (UseTracker::*event)(Arguments...), Arguments... arguments) {
    if (policy().log_sloppy_jni) [[unlikely]] {
      (extras().uses.*event)(arguments...);
    }
  }

  Attachment attachment;
  CallReferences references;
  ArrayHold arrays;
  const JavaClass* native_owner;  // The class that declares the native method. Null if this is another kind of call.

 private:
  [[noreturn]] void throw_for_null();
  void track_locals();
  void release_frames_and_monitors(bool may_keep_monitors);
  void clean_up() noexcept;

  ContextState& context_;
  std::unique_ptr<CallExtras> extras_;
};

}  // namespace cheri_jni::boundary
