// A copy of a native call's arguments that can be changed.
#pragma once

#include <jni.h>

#include <span>
#include <vector>

#include "jvm/agent/instance/bound_method.h"

namespace cheri_jni::agent {

class CallArguments {
 public:
  CallArguments() = default;
  CallArguments(const BoundMethod& method, const abi::Arguments& given)
      : registers_(given), stack_(given.stack, given.stack + method.declaration().stack_words) {}

  // The object or the class.
  static constexpr Parameter kReceiver{boundary::Type::kObject, boundary::ObjectKind::kUnknown,
                                       boundary::DescribedMethod::Place::kIntegerRegister, 1};

  // For any but a floating-point parameter.
  Word& operator[](const Parameter& parameter) {
    return parameter.place == boundary::DescribedMethod::Place::kStack ? stack_[parameter.index]
                                                                       : registers_.integers[parameter.index];
  }
  jobject object(const Parameter& parameter) { return reinterpret_cast<jobject>((*this)[parameter]); }
  void set_object(const Parameter& parameter, jobject object) { (*this)[parameter] = reinterpret_cast<Word>(object); }

  const abi::Arguments& for_call(JNIEnv* env) {
    registers_.integers[0] = reinterpret_cast<Word>(env);
    registers_.stack = stack_.data();
    return registers_;
  }

 private:
  abi::Arguments registers_{};
  std::vector<Word> stack_;
};

inline bool is_long_array(const Parameter& parameter) {
  return parameter.kind == boundary::array_of(boundary::Type::kLong);
}

// Nothing if it is null, or too long to be a list of pointers.
inline std::vector<jlong> elements_of_short_list(JNIEnv* env, jobject long_array) {
  constexpr jsize kLongest = 256;
  auto* array = static_cast<jlongArray>(long_array);
  const jsize length = array == nullptr ? 0 : env->GetArrayLength(array);
  std::vector<jlong> elements(length <= kLongest ? length : 0);
  if (!elements.empty()) {
    env->GetLongArrayRegion(array, 0, length, elements.data());
  }
  return elements;
}

}  // namespace cheri_jni::agent
