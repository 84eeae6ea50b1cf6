// The Host of one call: it gives each request of the sandbox's to the handler in the table of JNI functions.
#pragma once

#include <jni.h>

#include <cstdint>
#include <optional>

#include "jvm/boundary/call/call.h"
#include "jvm/boundary/functions/function_table.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni::boundary {

class CallHost : public Host {
 public:
  [[gnu::always_inline]] ~CallHost() override = default;

  void begin(Guest& guest) final;
  void end(Guest& /*guest*/) noexcept override { call.arrays.let_go(call.jni()); }

  // Does what `begin` would, if neither the thread nor the instance has an array on loan.
  [[gnu::always_inline]] void begin_if_idle() {
    is_idle = call.thread().arrays.is_empty() && !call.context().has_kept_arrays();
    if (is_idle) [[likely]] {
      call.arrays.hold_nothing();
    }
  }

  Word serve(Guest& guest, Word operation, const HostArguments& arguments) override;
  [[nodiscard]] bool is_settled() final {
    settled_epoch_ = call.references.epoch();
    return call.attachment.is_attached() && !call.policy().log_sloppy_jni && !call.attachment.has_exception();
  }
  std::optional<Word> prefetch(Word operation, Word argument) final;
  void serve_postponed(Guest& guest, Word operation, const HostArguments& arguments) final;
  void before_wait(Guest& guest) final;
  void after_wait(Guest& guest) final;
  [[nodiscard]] bool wants_requests() final { return call.wants_requests(); }
  [[nodiscard]] bool permits(const Request& request) final;

  // Once the sandbox has returned. Replaces a reference's handle with what the JVM expects. Throws Fault.
  [[gnu::always_inline]] abi::Result accept_result(abi::Result result, const DeclaredType& type) {
    note_return();
    if (type.type() == Type::kObject && result.integer != 0) {
      result.integer = reinterpret_cast<Word>(unseal_result(Untrusted<jobject>(result.integer), type));
    }
    return result;
  }
  void note_return() const {
    if (CallExtras* extras = call.extras_if_any()) [[unlikely]] {
      extras->uses.at_return();
    }
  }

  static ObjectFacts facts_of_receiver(const JavaClass* owner, bool is_static) {
    return {.kind = is_static ? ObjectKind::kClass : ObjectKind::kUnknown,
            .instance_of = is_static ? nullptr : owner,
            .denotes = is_static ? owner : nullptr};
  }

  Call call;

 protected:
  [[gnu::always_inline]] CallHost(ContextState& context, JNIEnv* env, const JavaClass* native_owner)
      : call(context, env, native_owner) {}

  // The fast path puts off entering its arguments in the tables, since many calls never use JNI. While this is set,
  // `enter_arguments` runs before anything that leaves work for Call::finish, or that may run Java code.
  bool has_arguments_to_enter_ = false;
  virtual void enter_arguments() {}

 private:
  void prepare_call() {
    is_idle = false;
    if (has_arguments_to_enter_) {
      has_arguments_to_enter_ = false;
      enter_arguments();
    }
  }
  Word serve_carefully(const Function& function, const HostArguments& arguments);
  Word recover(const Function& function);
  jobject unseal_result(Untrusted<jobject> handle, const DeclaredType& type);

  std::uint16_t waits_ = 0;
  std::uint64_t settled_epoch_ = 0;
};

// For every call that is not on the fast path. The call ends with it.
class ScopedCallHost final : public CallHost {
 public:
  [[gnu::always_inline]] ScopedCallHost(ContextState& context, JNIEnv* env, const JavaClass* native_owner = nullptr)
      : CallHost(context, env, native_owner) {}
  [[gnu::always_inline]] ~ScopedCallHost() override { call.finish(); }
};

}  // namespace cheri_jni::boundary
