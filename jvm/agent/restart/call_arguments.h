// A copy of a native call's arguments that can be changed, and what the values among them are.
#pragma once

#include <jni.h>
#include <unistd.h>

#include <bit>
#include <climits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "jvm/agent/instance/bound_method.h"
#include "jvm/agent/restart/number_names.h"
#include "libcheri-jni/abi/pointer.h"
#include "libcheri-jni/system/descriptors/descriptor_table.h"

namespace cheri_jni::agent {

// The integer in a word of this type, if it is one. A char is taken for text.
inline std::optional<jlong> integer_in(boundary::Type type, Word word) {
  switch (type) {
    case boundary::Type::kByte:
      return static_cast<jbyte>(word);
    case boundary::Type::kShort:
      return static_cast<jshort>(word);
    case boundary::Type::kInt:
      return static_cast<jint>(word);
    case boundary::Type::kLong:
      return static_cast<jlong>(word);
    default:
      return std::nullopt;
  }
}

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
  std::optional<jlong> integer(const Parameter& parameter) {
    return boundary::is_floating(parameter.type) ? std::nullopt : integer_in(parameter.type, (*this)[parameter]);
  }
  std::vector<std::optional<jlong>> integers(const BoundMethod& method) {
    std::vector<std::optional<jlong>> values;
    for (const Parameter& parameter : method.declaration().parameters) {
      values.push_back(integer(parameter));
    }
    return values;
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

// Libraries keep global references in longs too.
inline bool is_own_pointer(SandboxInstance& instance, Word value) {
  return value >> abi::kTagShift == abi::kHandleTag || instance.engine().classify(value) == Address::kOwn;
}

// That includes the C library's, which lie where Linux puts programs and their mappings.
inline bool may_be_pointer(SandboxInstance& instance, Word value) {
  constexpr int kBitsOfHighAddress = 47;
  return is_own_pointer(instance, value) || instance.engine().classify(value) != Address::kNone ||
         std::bit_width(value) == kBitsOfHighAddress;
}

// An old descriptor's number is never given out again while Java may hold it.
inline bool is_descriptor(jlong value) {
  return value > STDERR_FILENO && value <= INT_MAX && system_calls::is_sandbox_number(static_cast<int>(value));
}

// For a call with something from before a restart. The new instance carries on.
[[noreturn]] inline void refuse_call(const std::string& message) {
  Fault fault(Reason::kUseAfterFree, message);
  fault.spare_instance();
  throw Fault(fault);
}

// After a call that threw nothing: its result, or what a maker has left in an array of one element.
inline std::optional<jlong> number_given(JNIEnv* env, const BoundMethod& method, CallArguments& arguments,
                                         abi::Result result) {
  if (!may_fill_array(method.name().name, method.name().descriptor)) {
    return integer_in(method.result_type(), result.integer);
  }
  const Parameter& last = method.declaration().parameters.back();
  auto* array = static_cast<jarray>(arguments.object(last));
  if (array == nullptr || env->GetArrayLength(array) != 1) {
    return integer_in(method.result_type(), result.integer);
  }
  jvalue element{};
  if (last.kind == boundary::array_of(boundary::Type::kLong)) {
    env->GetLongArrayRegion(static_cast<jlongArray>(array), 0, 1, &element.j);
    return element.j;
  }
  env->GetIntArrayRegion(static_cast<jintArray>(array), 0, 1, &element.i);
  return element.i;
}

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
