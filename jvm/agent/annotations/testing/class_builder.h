// Writes small class files, including some that javac would not.
#pragma once

#include <classfile_constants.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cheri_jni::agent::testing {

inline std::string u2(std::size_t value) { return {static_cast<char>(value >> 8), static_cast<char>(value)}; }

// A count, and then the items.
inline std::string list_of(const std::vector<std::string>& items) {
  std::string bytes = u2(items.size());
  for (const std::string& item : items) {
    bytes += item;
  }
  return bytes;
}

class ClassBuilder {
 public:
  // These give the new constant's index.
  std::string constant(char tag, const std::string& content, int slots = 1) {
    pool_ += tag + content;
    count_ += slots;
    return u2(count_ - slots);
  }
  std::string utf8(const std::string& value) { return constant(JVM_CONSTANT_Utf8, u2(value.size()) + value); }

  std::string string_element(const std::string& name, const std::string& value) {
    return utf8(name) + 's' + utf8(value);
  }
  std::string scope_element(const std::string& scope) {
    return utf8("scope") + 'e' + utf8("Lorg/cherijni/Sandbox$Scope;") + utf8(scope);
  }
  std::string annotation(const std::string& type, const std::vector<std::string>& elements) {
    return utf8(type) + list_of(elements);
  }
  std::string sandbox(const std::vector<std::string>& elements) {
    return annotation("Lorg/cherijni/Sandbox;", elements);
  }

  void add_method(const std::string& name, const std::vector<std::string>& annotations,
                  const std::string& attribute = "RuntimeVisibleAnnotations") {
    const std::string content = list_of(annotations);
    methods_.push_back(u2(JVM_ACC_NATIVE) + utf8(name) + utf8("(I)I") +
                       list_of({utf8(attribute) + u2(0) + u2(content.size()) + content}));
  }

  // Ends after the methods, as nothing later is read.
  std::string build(const std::string& name) {
    const std::string own_class = constant(JVM_CONSTANT_Class, utf8(name));
    return "\xCA\xFE\xBA\xBE" + u2(0) + u2(61) + u2(count_) + pool_ + u2(0) + own_class + u2(0) + list_of({}) +
           list_of({}) + list_of(methods_);
  }

  [[nodiscard]] std::size_t constant_count() const { return count_; }
  [[nodiscard]] const std::string& pool() const { return pool_; }

 private:
  std::string pool_;
  std::size_t count_ = 1;
  std::vector<std::string> methods_;
};

// "a/Sample", whose method `sum` has @Sandbox after another annotation with every shape of value.
inline std::string sample_class() {
  ClassBuilder builder;
  builder.constant(JVM_CONSTANT_Long, std::string(8, '\1'), 2);
  builder.constant(JVM_CONSTANT_MethodHandle, std::string(3, '\1'));
  const std::string nested = builder.annotation("La/Inner;", {builder.scope_element("Method")});
  const std::string array = builder.utf8("value") + '[' + list_of({'@' + nested, 'I' + u2(1)});
  builder.add_method("other", {builder.annotation("La/Outer;", {array})});
  builder.add_method(
      "sum", {builder.annotation("La/Outer;", {array}),
              builder.sandbox({builder.string_element("SandboxClass", "adder"), builder.scope_element("Object")})});
  return builder.build("a/Sample");
}

}  // namespace cheri_jni::agent::testing
