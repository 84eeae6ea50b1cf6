#include "jvm/boundary/classes/descriptor.h"

#include <algorithm>

namespace cheri_jni::boundary {

Type type_of(std::string_view descriptor) {
  for (std::size_t index = 0; index < std::size(kTypeFacts); ++index) {
    if (kTypeFacts[index].letter == descriptor.front()) {
      return static_cast<Type>(index);
    }
  }
  return Type::kObject;
}

// Only the JDK can define classes under java/, so these names mean the same to every loader.
ObjectKind object_kind_of(std::string_view descriptor) {
  if (descriptor.front() == '[') {
    return array_of(type_of(descriptor.substr(1)));
  }
  if (descriptor == "Ljava/lang/String;") {
    return ObjectKind::kString;
  }
  return descriptor == "Ljava/lang/Class;" ? ObjectKind::kClass : ObjectKind::kUnknown;
}

std::string source_name(std::string_view descriptor) {
  if (descriptor.front() == '[') {
    return source_name(descriptor.substr(1)) + "[]";
  }
  return descriptor.front() == 'L' ? binary_name(descriptor) : facts_of(type_of(descriptor)).name;
}

std::string binary_name(std::string_view descriptor) {
  std::string name(descriptor.front() == 'L' ? descriptor.substr(1, descriptor.size() - 2) : descriptor);
  std::replace(name.begin(), name.end(), '/', '.');
  return name;
}

MethodDescriptor parse_method_descriptor(std::string_view descriptor) {
  MethodDescriptor parsed;
  std::size_t start = 1;
  while (descriptor[start] != ')') {
    std::size_t last = descriptor.find_first_not_of('[', start);
    if (descriptor[last] == 'L') {
      last = descriptor.find(';', last);
    }
    parsed.parameters.push_back(descriptor.substr(start, last + 1 - start));
    start = last + 1;
  }
  parsed.result = descriptor.substr(start + 1);
  return parsed;
}

bool is_class_name(std::string_view name) {
  constexpr std::size_t kMostDimensions = 255;
  if (name.starts_with('[')) {
    const std::size_t dimensions = name.find_first_not_of('[');
    if (dimensions > kMostDimensions) {
      return false;
    }
    name.remove_prefix(dimensions);
    if (name.size() == 1) {
      return std::string_view("ZBCSIJFD").find(name.front()) != std::string_view::npos;
    }
    if (!name.starts_with('L') || !name.ends_with(';')) {
      return false;
    }
    name = name.substr(1, name.size() - 2);
  }
  return !name.empty() && name.find_first_of(".;[") == std::string_view::npos && !name.starts_with('/') &&
         !name.ends_with('/') && name.find("//") == std::string_view::npos;
}

bool is_method_descriptor(std::string_view descriptor) {
  const auto take_type = [&] {
    std::size_t last = descriptor.find_first_not_of('[');
    if (last != std::string_view::npos && descriptor[last] == 'L') {
      last = descriptor.find(';', last);
    }
    if (last == std::string_view::npos || !is_class_name('[' + std::string(descriptor.substr(0, last + 1)))) {
      return false;
    }
    descriptor.remove_prefix(last + 1);
    return true;
  };
  if (!descriptor.starts_with('(')) {
    return false;
  }
  descriptor.remove_prefix(1);
  while (take_type()) {
  }
  if (!descriptor.starts_with(')')) {
    return false;
  }
  descriptor.remove_prefix(1);
  return descriptor == "V" || (take_type() && descriptor.empty());
}

}  // namespace cheri_jni::boundary
