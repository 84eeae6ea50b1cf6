#include "jvm/agent/annotations/class_file.h"

#include <classfile_constants.h>

#include <cstring>
#include <optional>
#include <utility>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

constexpr std::string_view kAnnotationType = "Lorg/cherijni/Sandbox;";

class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(std::size_t size) {
    if (size > rest_.size()) {
      throw SetupError("its class file is truncated");
    }
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::uint32_t number(std::size_t size) {
    std::uint32_t value = 0;
    for (const char byte : take(size)) {
      value = value << 8 | static_cast<unsigned char>(byte);
    }
    return value;
  }

 private:
  std::string_view rest_;
};

// The layout is in chapter 4 of the Java Virtual Machine Specification.
class ClassFileParser {
 public:
  explicit ClassFileParser(std::string_view bytes) : file_(bytes) {}

  std::string parse_name() {
    file_.take(8);  // Magic and version.
    read_constants(file_.number(2));
    file_.take(2);  // Access flags.
    return std::string(constant(ByteReader(constant(file_.number(2))).number(2)));
  }

  AnnotatedClass parse() {
    AnnotatedClass result;
    result.name = parse_name();
    file_.take(2);                                 // Superclass.
    file_.take(std::size_t{2} * file_.number(2));  // Interfaces.
    read_members();                                // Fields.
    result.methods = read_members();
    return result;
  }

  ClassOutline parse_outline() {
    ClassOutline result;
    result.name = parse().name;
    result.has_native_methods = (member_flags_ & JVM_ACC_NATIVE) != 0;
    for (std::size_t index = 1; index < constants_.size(); ++index) {
      if (tags_[index] == JVM_CONSTANT_Utf8) {
        result.texts.push_back(constants_[index]);
      } else if (tags_[index] == JVM_CONSTANT_Class) {
        result.classes.push_back(constant(ByteReader(constants_[index]).number(2)));
      }
    }
    return result;
  }

  // For a parser of a constant pool alone.
  bool has_annotation(std::size_t constant_count, ByteReader annotations) {
    read_constants(constant_count);
    return find_annotation(annotations).has_value();
  }

 private:
  void read_constants(std::size_t count) {
    constants_.resize(count);
    tags_.resize(count);
    for (std::size_t index = 1; index < constants_.size(); ++index) {
      const std::uint32_t tag = file_.number(1);
      tags_[index] = tag;
      constants_[index] = file_.take(constant_size(tag));
      index += tag == JVM_CONSTANT_Long || tag == JVM_CONSTANT_Double ? 1 : 0;
    }
  }

  std::size_t constant_size(std::uint32_t tag) {
    switch (tag) {
      case JVM_CONSTANT_Utf8:
        return file_.number(2);
      case JVM_CONSTANT_Class:
      case JVM_CONSTANT_String:
      case JVM_CONSTANT_MethodType:
      case JVM_CONSTANT_Module:
      case JVM_CONSTANT_Package:
        return 2;
      case JVM_CONSTANT_MethodHandle:
        return 3;
      case JVM_CONSTANT_Integer:
      case JVM_CONSTANT_Float:
      case JVM_CONSTANT_Fieldref:
      case JVM_CONSTANT_Methodref:
      case JVM_CONSTANT_InterfaceMethodref:
      case JVM_CONSTANT_NameAndType:
      case JVM_CONSTANT_Dynamic:
      case JVM_CONSTANT_InvokeDynamic:
        return 4;
      case JVM_CONSTANT_Long:
      case JVM_CONSTANT_Double:
        return 8;
      default:
        throw SetupError(text("its class file has a constant of unknown kind ", tag));
    }
  }

  [[nodiscard]] std::string_view constant(std::uint32_t index) const {
    if (index == 0 || index >= constants_.size()) {
      throw SetupError(text("its class file has no constant ", index));
    }
    return constants_[index];
  }

  std::vector<AnnotatedMethod> read_members() {
    std::vector<AnnotatedMethod> annotated;
    for (std::uint32_t members = file_.number(2); members > 0; --members) {
      member_flags_ |= file_.number(2);
      const std::string_view name = constant(file_.number(2));
      const std::string_view descriptor = constant(file_.number(2));
      for (std::uint32_t attributes = file_.number(2); attributes > 0; --attributes) {
        const std::string_view kind = constant(file_.number(2));
        ByteReader attribute(file_.take(file_.number(4)));
        if (kind != "RuntimeVisibleAnnotations" && kind != "RuntimeInvisibleAnnotations") {
          continue;
        }
        if (std::optional<AnnotatedMethod> method = find_annotation(attribute)) {
          method->name = name;
          method->descriptor = descriptor;
          annotated.push_back(*std::move(method));
        }
      }
    }
    return annotated;
  }

  std::optional<AnnotatedMethod> find_annotation(ByteReader& attribute) {
    for (std::uint32_t annotations = attribute.number(2); annotations > 0; --annotations) {
      if (constant(attribute.number(2)) == kAnnotationType) {
        return read_elements(attribute);
      }
      skip_elements(attribute, 0);
    }
    return std::nullopt;
  }

  AnnotatedMethod read_elements(ByteReader& attribute) {
    AnnotatedMethod method;
    for (std::uint32_t elements = attribute.number(2); elements > 0 && method.problem.empty(); --elements) {
      const std::string_view element = constant(attribute.number(2));
      const std::uint32_t tag = attribute.number(1);
      if (element == "SandboxClass" && tag == 's') {
        method.sandbox = constant(attribute.number(2));
      } else if (element == "scope" && tag == 'e') {
        attribute.take(2);  // The enumeration's type.
        read_scope(constant(attribute.number(2)), method);
      } else {
        method.problem = text("this release does not know @Sandbox's element \"", printable(element), '"');
      }
    }
    return method;
  }

  static void read_scope(std::string_view name, AnnotatedMethod& method) {
    if (name == "Object") {
      method.scope = Scope::kObject;
    } else if (name == "Method") {
      method.scope = Scope::kMethod;
    } else if (name != "Global") {
      method.problem = text("this release does not know the scope \"", printable(name), '"');
    }
  }

  void skip_elements(ByteReader& attribute, int depth) {
    for (std::uint32_t elements = attribute.number(2); elements > 0; --elements) {
      attribute.take(2);
      skip_value(attribute, depth);
    }
  }

  void skip_value(ByteReader& attribute, int depth) {
    constexpr int kDeepest = 64;
    if (depth > kDeepest) {
      throw SetupError("its annotations are nested too deeply");
    }
    const std::uint32_t tag = attribute.number(1);
    const std::uint32_t first = attribute.number(2);
    if (tag == 'e') {
      attribute.take(2);
    } else if (tag == '@') {
      skip_elements(attribute, depth + 1);
    } else if (tag == '[') {
      for (std::uint32_t values = first; values > 0; --values) {
        skip_value(attribute, depth + 1);
      }
    }
  }

  ByteReader file_;
  std::vector<std::string_view> constants_;
  std::vector<std::uint8_t> tags_;
  std::uint32_t member_flags_ = 0;
};

}  // namespace

bool mentions_annotation(std::string_view class_file) {
  return memmem(class_file.data(), class_file.size(), kAnnotationType.data(), kAnnotationType.size()) != nullptr;
}

ClassOutline read_outline(std::string_view class_file) { return ClassFileParser(class_file).parse_outline(); }

AnnotatedClass read_annotations(std::string_view class_file) { return ClassFileParser(class_file).parse(); }

bool has_annotation(std::size_t constant_count, std::string_view constants, std::string_view annotations) {
  return ClassFileParser(constants).has_annotation(constant_count, ByteReader(annotations));
}

std::string read_class_name(std::string_view class_file) {
  try {
    return ClassFileParser(class_file).parse_name();
  } catch (const SetupError&) {
    return "";
  }
}

}  // namespace cheri_jni::agent
