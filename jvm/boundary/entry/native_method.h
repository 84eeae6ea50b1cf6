// Where a native method's arguments are, and what it must return.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "jvm/boundary/boundary.h"
#include "jvm/boundary/classes/java_class.h"

namespace cheri_jni::boundary {

class DescribedMethod final : public NativeMethod {
 public:
  enum class Place : std::uint8_t { kIntegerRegister, kFloatRegister, kStack };

  struct Parameter {
    Type type;
    ObjectKind kind;
    Place place;
    std::uint8_t index;
  };

  // The bits of a word beyond its argument's type may be the JVM's leftovers, and so may all of an unused register.
  struct Narrowing {
    [[nodiscard]] Word operator()(Word word) const { return ((word & mask) ^ sign) - sign; }

    Word mask = 0;
    Word sign = 0;
  };

  DescribedMethod(jmethodID method, bool is_static_method, const MethodDescriptor& descriptor);

  [[nodiscard]] const std::string& signature() const override { return signature_; }
  [[nodiscard]] std::optional<std::uint8_t> reference_registers() const override;

  [[nodiscard]] const JavaClass& owner(JNIEnv* env) const {
    const JavaClass* known = owner_.load(std::memory_order_acquire);
    return known != nullptr ? *known : find_owner(env);
  }

  const bool is_static;
  const DeclaredType result;
  std::vector<Parameter> parameters;  // After the JNIEnv and the receiver.
  std::vector<Parameter> references;  // Those of them that are objects.
  std::size_t stack_words = 0;

  // The same parameters, in the form that a call needs.
  std::array<Narrowing, abi::kIntegerRegisters> integer_registers;
  std::vector<Parameter> register_references;
  std::vector<std::pair<Parameter, Narrowing>> others;  // In floating-point registers, or on the stack.

 private:
  const JavaClass& find_owner(JNIEnv* env) const;

  jmethodID method_;
  std::string signature_;
  mutable std::atomic<const JavaClass*> owner_ = nullptr;
};

// Offers `accepts` each of the call's arguments, with the handle that native_entry.S gave it, until that says yes.
template <typename Predicate>
[[gnu::always_inline]] inline void any_argument(const FastCall& call, const Predicate& accepts) {
  const auto& references = static_cast<const DescribedMethod&>(*call.method).references;
  HandleBatch handles = call.handles.before(references.size());
  for (const DescribedMethod::Parameter& parameter : references) {
    const Word handle = handles.next();
    const std::size_t position = parameter.index - FastCall::kReceiverIndex;
    if (jobject object = call.references[position]; object && accepts({handle, object, parameter.kind, position})) {
      return;
    }
  }
}

}  // namespace cheri_jni::boundary
