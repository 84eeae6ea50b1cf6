// One call into a sandbox: the host that serves its JNI calls, and all that ends when it returns.
#pragma once

#include <jni.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "jvm/boundary/call/allocations.h"
#include "jvm/boundary/call/thread_state.h"
#include "jvm/boundary/entry/context.h"
#include "jvm/boundary/handles/object.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni::boundary {

struct Function;

enum class Attachment : bool { kDaemon, kNonDaemon };

// What only some calls need.
struct CallExtras {
  Allocations allocations;

  std::uint64_t number = 0;  // Marks the copies that the call takes. No other call has it.

  // The last thing handed out, which the scanner must not sweep before the sandbox has it.
  PinnedGlobal global_in_transit;
  std::shared_ptr<void> loan_in_transit;

  // Only for the log of sloppy uses.
  bool has_unchecked_call = false;
  std::uint32_t open_criticals = 0;
  std::chrono::steady_clock::time_point critical_since;
  std::uint64_t planned_locals = 0;
};

class Call final : public Host {
 public:
  // `env` is null on a thread that the sandbox started. `native_owner` is null unless this is a native method's call.
  Call(CheckedContext& context, JNIEnv* env, const JavaClass* native_owner)
      : context_(context),
        thread_(ThreadState::current()),
        env_(env),
        native_owner_(native_owner),
        epoch_(context.quota.epoch()),
        outer_locals_(thread_.locals.size()),
        first_frame_(++thread_.frame),
        is_attached_(env != nullptr),
        is_adopted_(env == nullptr) {}

  // Serves one call on the fast path after another. Between them it holds nothing, and may outlive its JNI context.
  Call(CheckedContext& context, JNIEnv* env, const FastCall& fast_path) : Call(context, env, nullptr) {
    --thread_.frame;
    fast_path_ = &fast_path;
    is_holding_ = true;
  }

  Call(const Call&) = delete;
  [[gnu::always_inline]] ~Call() override {
    if (fast_path_ == nullptr) {
      finish();
    }
  }

  void begin(Guest& guest) override;
  void end(Guest& guest) noexcept override;
  Word serve(Guest& guest, Word operation, const HostArguments& arguments) override;
  [[nodiscard]] bool is_settled() override { return is_attached_ && !policy().log_sloppy_jni && !has_exception(); }
  std::optional<Word> prefetch(Word operation, Word argument) override;
  void abandon() override;
  void before_wait(Guest& guest) override;
  void after_wait(Guest& guest) override;
  [[nodiscard]] bool wants_requests() override;
  [[nodiscard]] bool permits(const Request& request) override;

  // Entering and leaving.
  Word seal_argument(jobject object, const ObjectFacts& facts) {
    Local& local = thread_.locals.add(object, epoch_, first_frame_);
    local.is_argument = true;
    local.facts = facts;
    return local.handle;
  }
  static ObjectFacts facts_of_receiver(const JavaClass* owner, bool is_static) {
    return {.kind = is_static ? ObjectKind::kClass : ObjectKind::kUnknown,
            .instance_of = is_static ? nullptr : owner,
            .denotes = is_static ? owner : nullptr};
  }
  abi::Result finish_on_fast_path(abi::Result result, bool (*leave)(), bool& stays_open);
  void check_return() {
    if (extras_) [[unlikely]] {
      check_extras_at_return();
    }
  }
  jobject unseal_result(Untrusted<jobject> handle, const DeclaredType& type);

  // The JVM and the sandbox take turns. `java` lets go of the arrays held in place, and `guest` takes them again,
  // because an argument may point into one. So neither's result may be used once the other has been called. `jni` is
  // for functions that never allocate, block, throw or run Java, and is good at any time.
  [[nodiscard]] JNIEnv* jni() const { return env_; }
  [[nodiscard]] JNIEnv* java() {
    let_go();
    may_have_exception_ = true;
    return env_;
  }
  [[nodiscard]] Guest& guest() {
    if (!is_holding_) {
      hold();
    }
    return *guest_;
  }

  [[nodiscard]] CheckedContext& context() const { return context_; }
  [[nodiscard]] CheckedLibrary& library() const { return context_.library; }
  [[nodiscard]] AccessControl& access() const { return context_.library.access; }
  [[nodiscard]] const Policy& policy() const { return context_.library.policy; }
  [[nodiscard]] ThreadState& thread() const { return thread_; }
  [[nodiscard]] std::uint64_t epoch() const { return epoch_; }
  void catch_up_with_epoch() { epoch_ = context_.quota.epoch(); }
  [[nodiscard]] std::uint32_t first_frame() const { return first_frame_; }
  [[nodiscard]] const JavaClass* native_owner() const { return native_owner_; }
  [[nodiscard]] CallExtras& extras();

  // For each turn of a loop whose length the sandbox chooses: nothing else lets a timeout end it.
  void require_alive() const {
    if (context_.instance.has_ended()) {
      throw InstanceEnded{};
    }
  }

  [[nodiscard]] bool has_exception() {
    may_have_exception_ = may_have_exception_ && env_->ExceptionCheck();
    return may_have_exception_;
  }

  // References. These throw Fault; `unseal` does so for null too.
  [[nodiscard, gnu::always_inline]] Object unseal_or_null(Untrusted<jobject> handle) {
    Local* local = thread_.locals.find(handle.unchecked());
    if (local != nullptr && local->epoch == epoch_ && local->frame >= first_frame_) [[likely]] {
      return {env_, *local};
    }
    return unseal_other(handle.unchecked());
  }
  [[nodiscard, gnu::always_inline]] Object unseal(Untrusted<jobject> handle) {
    Object object = unseal_or_null(handle);
    if (!object) [[unlikely]] {
      fail_for_null(handle);
    }
    return object;
  }
  // For the functions that answer null with a NullPointerException.
  [[nodiscard, gnu::always_inline]] Object unseal_or_throw(Untrusted<jobject> handle) {
    Object object = unseal_or_null(handle);
    if (!object) [[unlikely]] {
      throw_for_null();
    }
    return object;
  }
  [[nodiscard]] bool is_valid(Untrusted<jobject> handle);
  void require_type(const Object& object, const DeclaredType& type, const JavaClass& user);

  // Takes over one of the JVM's local references, which may be null.
  Word seal(jobject local, const ObjectFacts& facts = {});

  // Has `make(env)` allocate an array or a string of about this size, if the sandbox can afford it, and seals that.
  template <typename Make>
  Word seal_made(std::uint64_t bytes, ObjectFacts facts, const Make& make) {
    const std::uint64_t weight = Allocations::weigh(*this, bytes);
    if (weight != 0) {
      extras().allocations.require_room(*this, weight);
    }
    facts.is_made_by_sandbox = true;
    jobject made = make(java());
    const Word handle = seal(made, facts);
    if (weight != 0 && made != nullptr) {
      extras_->allocations.add(env_, made, handle, weight);
    }
    return handle;
  }

  void delete_local(Local& local);
  void push_frame();
  void pop_frame();
  [[nodiscard]] std::uint64_t locals_in_use() const {
    return thread_.locals.size() - outer_locals_ + (thread_.frame - first_frame_);
  }

  // Threads. A thread that is not the sandbox's own is attached already, and cannot detach.
  [[nodiscard]] bool is_attached() const { return is_attached_; }
  jint attach(const char* name, Untrusted<jobject> group, Attachment attachment);
  jint detach();

  // For the log of sloppy uses.
  void note_critical(bool opened);
  void note_java_call();

 private:
  // Before anything that leaves work for `finish`, or that may run Java code.
  void wake() {
    if (!is_awake_) {
      is_awake_ = true;
      if (fast_path_ != nullptr) {
        seal_fast_path_arguments();
      }
    }
  }
  void seal_fast_path_arguments();

  [[gnu::always_inline]] void finish() noexcept {
    if (extras_ || !thread_.arrays.is_empty() || native_owner_ == nullptr || Monitors::are_any_kept()) [[unlikely]] {
      clean_up();
    }
    // The JVM frees a native method's own local references, and one of them may be its result.
    while (thread_.locals.newest()->frame >= first_frame_) {
      thread_.locals.remove(*thread_.locals.newest());
    }
    thread_.locals.trim();
    thread_.frame = first_frame_ - 1;
  }

  Word serve_carefully(const Function& function, const HostArguments& arguments);
  Word recover(const Function& function);
  void hold();
  void let_go() noexcept {
    if (is_holding_ && !thread_.arrays.is_empty()) {
      thread_.arrays.let_go(env_, *guest_);
    }
    is_holding_ = false;
  }
  void check_state(const Function& function);
  void check_extras_at_return();
  void release_frames_and_monitors(bool may_keep_monitors);
  void clean_up() noexcept;
  void require_room_for_local();
  bool attach_to_jvm(const char* name, jobject group, Attachment attachment);
  bool attach_for_host();
  GlobalReference unseal_thread_group(Untrusted<jobject> handle);
  void detach_from_jvm();
  [[noreturn]] static void fail_for_null(Untrusted<jobject> handle);
  [[noreturn]] void throw_for_null();
  Object unseal_other(Word handle);

  CheckedContext& context_;
  ThreadState& thread_;
  JNIEnv* env_;
  const JavaClass* native_owner_;
  std::uint64_t epoch_;  // The JNI context's, as of the start of the JNI function in progress.
  const std::size_t outer_locals_;
  const std::uint32_t first_frame_;
  bool is_attached_;  // As the sandbox sees it.
  const bool is_adopted_;
  bool is_non_daemon_ = false;

  const FastCall* fast_path_ = nullptr;
  Guest* guest_ = nullptr;
  std::unique_ptr<CallExtras> extras_;
  std::uint32_t times_left_seen_ = 0;
  std::uint16_t waits_ = 0;
  bool is_holding_ = false;
  bool has_looked_for_kept_ = false;
  bool may_have_exception_ = false;
  bool is_awake_ = false;
};

}  // namespace cheri_jni::boundary
