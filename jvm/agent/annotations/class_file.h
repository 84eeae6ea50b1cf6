// Reads @Sandbox out of a class file. Reflection would load classes, and would overlook the annotation wherever the
// class's loader cannot see it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cheri_jni::agent {

enum class Scope : std::uint8_t { kGlobal, kObject, kMethod };

struct AnnotatedMethod {
  std::string name;
  std::string descriptor;
  std::string sandbox;
  Scope scope = Scope::kGlobal;
  std::string problem;  // Why the annotation cannot be obeyed, if it cannot.
};

struct AnnotatedClass {
  std::string name;
  std::vector<AnnotatedMethod> methods;
};

// The views point into the class file.
struct ClassOutline {
  std::string name;
  std::vector<std::string_view> texts;    // Every name, descriptor and string.
  std::vector<std::string_view> classes;  // Those that its code refers to.
  bool has_native_methods = false;
};

// Throws SetupError if the file is malformed.
ClassOutline read_outline(std::string_view class_file);

// A quick test that nearly every class fails.
bool mentions_annotation(std::string_view class_file);

// Throws SetupError if the file is malformed.
AnnotatedClass read_annotations(std::string_view class_file);

// Whether a method's attribute of annotations has @Sandbox, given its class's constant pool. Throws SetupError.
bool has_annotation(std::size_t constant_count, std::string_view constants, std::string_view annotations);

// The name of a class whose annotations cannot be read, or "" if that cannot be read either.
std::string read_class_name(std::string_view class_file);

}  // namespace cheri_jni::agent
