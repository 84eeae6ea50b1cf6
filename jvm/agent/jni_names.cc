#include "jvm/agent/jni_names.h"

#include <cstdint>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

// Modified UTF-8 spells each UTF-16 unit by itself, in one to three bytes.
std::uint32_t take_unit(std::string_view& name) {
  const auto first = static_cast<unsigned char>(name[0]);
  const std::size_t length = first < 0x80 ? 1 : (first < 0xE0 ? 2 : 3);
  std::uint32_t unit = length == 1 ? first : first & (0x7FU >> length);
  const std::string_view bytes = name.substr(0, length);
  for (const char next : bytes.substr(1)) {
    unit = unit << 6 | (next & 0x3F);
  }
  name.remove_prefix(bytes.size());
  return unit;
}

// "Resolving Native Method Names" in the JNI specification.
std::string mangle(std::string_view name) {
  constexpr std::string_view kNumbered = "_;[";
  std::string result;
  while (!name.empty()) {
    const std::uint32_t unit = take_unit(name);
    const char ascii = unit < 0x80 ? static_cast<char>(unit) : '\0';
    if ((ascii >= '0' && ascii <= '9') || (ascii >= 'a' && ascii <= 'z') || (ascii >= 'A' && ascii <= 'Z')) {
      result += ascii;
    } else if (ascii == '/') {
      result += '_';
    } else if (const std::size_t index = kNumbered.find(ascii); index != std::string_view::npos) {
      result += text('_', index + 1);
    } else {
      result += "_0" + hexadecimal(0x10000 | unit).substr(3);
    }
  }
  return result;
}

}  // namespace

JniNames jni_names(std::string_view class_name, std::string_view method, std::string_view descriptor) {
  const std::string plain = text("Java_", mangle(class_name), '_', mangle(method));
  return {plain, text(plain, "__", mangle(descriptor.substr(1, descriptor.find(')') - 1)))};
}

}  // namespace cheri_jni::agent
