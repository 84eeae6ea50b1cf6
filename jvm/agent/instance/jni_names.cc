#include "jvm/agent/instance/jni_names.h"

#include "jvm/jdk/modified_utf8.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

// "Resolving Native Method Names" in the JNI specification.
std::string mangle(std::string_view name) {
  constexpr std::string_view kNumbered = "_;[";
  std::string result;
  for (const char16_t unit : decode_modified_utf8(name)) {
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

std::optional<std::string> class_of_jni_name(std::string_view symbol) {
  constexpr std::string_view kPrefix = "Java_";
  if (!symbol.starts_with(kPrefix)) {
    return std::nullopt;
  }
  std::string name;
  for (std::string_view rest = symbol.substr(kPrefix.size()); !rest.empty();) {
    if (rest.starts_with("_1") || rest.starts_with("_00024")) {
      name += rest[1] == '1' ? '_' : '$';
      rest.remove_prefix(rest[1] == '1' ? 2 : 6);
    } else if (rest.starts_with("_0")) {
      return std::nullopt;
    } else if (rest.starts_with("__") && !rest.starts_with("__1") && !rest.starts_with("__0")) {
      break;  // The parameters follow.
    } else {
      name += rest[0] == '_' ? '/' : rest[0];
      rest.remove_prefix(1);
    }
  }
  const std::size_t method = name.rfind('/');
  return method == std::string::npos ? std::nullopt : std::optional(name.substr(0, method));
}

}  // namespace cheri_jni::agent
