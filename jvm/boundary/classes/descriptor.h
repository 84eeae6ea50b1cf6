// Java's types, as class files spell them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "libcheri-jni/abi/primitive_types.h"

namespace cheri_jni::boundary {

// In the order of JNI's function table.
enum class Type : std::uint8_t { kObject, kBoolean, kByte, kChar, kShort, kInt, kLong, kFloat, kDouble, kVoid };

struct TypeFacts {
  char letter;
  std::uint8_t size;
  const char* name;
};

inline constexpr TypeFacts kTypeFacts[] = {
    {'L', 8, "object"}, {'Z', 1, "boolean"}, {'B', 1, "byte"},  {'C', 2, "char"},   {'S', 2, "short"},
    {'I', 4, "int"},    {'J', 8, "long"},    {'F', 4, "float"}, {'D', 8, "double"}, {'V', 0, "void"},
};

constexpr const TypeFacts& facts_of(Type type) { return kTypeFacts[static_cast<std::uint8_t>(type)]; }
constexpr std::size_t size_in_array(Type element) {
  constexpr std::size_t kCompressedReferenceSize = 4;
  return element == Type::kObject ? kCompressedReferenceSize : facts_of(element).size;
}
constexpr bool is_floating(Type type) { return type == Type::kFloat || type == Type::kDouble; }

// What an object is, as far as JNI's functions care. A primitive array's kind has its element type's number.
enum class ObjectKind : std::uint8_t { kUnknown = 0, kObjectArray = 10, kString, kClass };

constexpr ObjectKind array_of(Type element) {
  return element == Type::kObject ? ObjectKind::kObjectArray : static_cast<ObjectKind>(element);
}
constexpr bool is_primitive_array(ObjectKind kind) {
  return kind != ObjectKind::kUnknown && kind < ObjectKind::kObjectArray;
}
constexpr Type element_of(ObjectKind primitive_array) { return static_cast<Type>(primitive_array); }

// These take descriptors that the JVM has accepted.
Type type_of(std::string_view descriptor);
ObjectKind object_kind_of(std::string_view descriptor);
std::string source_name(std::string_view descriptor);  // As "java.lang.String[]".
std::string binary_name(std::string_view descriptor);  // As Class.forName takes it.

struct MethodDescriptor {
  std::vector<std::string_view> parameters;
  std::string_view result;
};
MethodDescriptor parse_method_descriptor(std::string_view descriptor);

// As "(II)": what an override has in common with the method that it overrides.
inline std::string_view parameters_of(std::string_view descriptor) {
  return descriptor.substr(0, descriptor.find(')') + 1);
}

// Whether FindClass may be given this: "java/lang/String" or an array's descriptor.
bool is_class_name(std::string_view name);

bool is_method_descriptor(std::string_view descriptor);

}  // namespace cheri_jni::boundary
