#include "jvm/boundary/entry/native_method.h"

namespace cheri_jni::boundary {
namespace {

char signature_letter(Type type) {
  switch (type) {
    case Type::kObject:
    case Type::kLong:
      return abi::kLong;
    case Type::kFloat:
      return abi::kFloat;
    case Type::kDouble:
      return abi::kDouble;
    case Type::kVoid:
      return abi::kVoid;
    default:
      return abi::kInteger;
  }
}

DescribedMethod::Narrowing narrowing_for(Type type) {
  const std::size_t size = type == Type::kObject ? sizeof(Word) : facts_of(type).size;
  const Word top_bit = Word{1} << (8 * size - 1);
  const bool is_signed = type == Type::kByte || type == Type::kShort || type == Type::kInt;
  return {2 * top_bit - 1, is_signed ? top_bit : 0};
}

}  // namespace

std::unique_ptr<NativeMethod> NativeMethod::describe(JNIEnv* /*env*/, jmethodID method) {
  jint modifiers = 0;
  char* descriptor = nullptr;
  check_jvmti(jvm.jvmti->GetMethodModifiers(method, &modifiers));
  check_jvmti(jvm.jvmti->GetMethodName(method, nullptr, &descriptor, nullptr));
  return std::make_unique<DescribedMethod>(method, (modifiers & kStatic) != 0,
                                           parse_method_descriptor(take_jvmti_string(descriptor)));
}

DescribedMethod::DescribedMethod(jmethodID method, bool is_static_method, const MethodDescriptor& descriptor)
    : is_static(is_static_method),
      result(descriptor.result),
      method_(method),
      signature_{signature_letter(result.type()), abi::kLong, abi::kLong} {
  std::uint8_t integers = 2;
  std::uint8_t floats = 0;
  for (const std::string_view each : descriptor.parameters) {
    const Type type = type_of(each);
    signature_ += signature_letter(type);
    if (is_floating(type) && floats < abi::kFloatRegisters) {
      parameters.push_back({type, object_kind_of(each), Place::kFloatRegister, floats++});
    } else if (!is_floating(type) && integers < abi::kIntegerRegisters) {
      parameters.push_back({type, object_kind_of(each), Place::kIntegerRegister, integers++});
    } else {
      parameters.push_back({type, object_kind_of(each), Place::kStack, static_cast<std::uint8_t>(stack_words++)});
    }
    const Parameter& added = parameters.back();
    if (type == Type::kObject) {
      references.push_back(added);
    }
    if (added.place != Place::kIntegerRegister) {
      others.emplace_back(added, narrowing_for(type));
    } else if (type == Type::kObject) {
      register_references.push_back(added);
    } else {
      integer_registers[added.index] = narrowing_for(type);
    }
  }
}

std::optional<std::uint8_t> DescribedMethod::reference_registers() const {
  if (stack_words != 0) {
    return std::nullopt;
  }
  unsigned bits = result.type() == Type::kObject ? FastCall::kResultIsReference : 0;
  for (const Parameter& reference : references) {
    bits |= 1U << reference.index;
  }
  return bits;
}

const JavaClass& DescribedMethod::find_owner(JNIEnv* env) const {
  jclass type = nullptr;
  check_jvmti(jvm.jvmti->GetMethodDeclaringClass(method_, &type));
  const JavaClass& found = JavaClass::of(env, LocalReference(env, type).as_class());
  owner_.store(&found, std::memory_order_release);
  return found;
}

}  // namespace cheri_jni::boundary
