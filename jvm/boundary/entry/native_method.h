// Where a native method's arguments are, and what it must return.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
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

 private:
  const JavaClass& find_owner(JNIEnv* env) const;

  jmethodID method_;
  std::string signature_;
  mutable std::atomic<const JavaClass*> owner_ = nullptr;
};

}  // namespace cheri_jni::boundary
