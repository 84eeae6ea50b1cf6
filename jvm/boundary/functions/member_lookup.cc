#include "jvm/boundary/functions/member_lookup.h"

#include <cstdint>
#include <limits>

#include "jvm/boundary/checks/members.h"
#include "jvm/jdk/classes.h"
#include "jvm/jdk/modified_utf8.h"

namespace cheri_jni::boundary {
namespace {

constexpr const char* kNoSuchMethod = "java/lang/NoSuchMethodError";

// HotSpot says less if a name is in no loaded class. That would let a sandbox test guesses at the application's string
// constants, so the JVM is asked only about what the library's file holds. Other names most likely came from Java.
bool is_unknown_to_jvm(Call& call, const std::string& name, const std::string& descriptor) {
  const auto is_possible = [](const std::string& each) {
    return each.size() <= std::numeric_limits<std::uint16_t>::max() && is_modified_utf8(each);
  };
  if (!is_possible(name) || !is_possible(descriptor)) {
    return true;
  }
  if (!call.access().is_in_file(name) || !call.access().is_in_file(descriptor)) {
    return false;
  }
  JNIEnv* env = call.java();
  jmethodID get_message = env->GetMethodID(jdk::classes.throwable, "getMessage", "()Ljava/lang/String;");
  check_exception(env);
  if (env->GetStaticMethodID(jdk::classes.object, name.c_str(), descriptor.c_str()) != nullptr) {
    return false;
  }
  const LocalReference error(env, env->ExceptionOccurred());
  env->ExceptionClear();
  const LocalReference message(env, env->CallObjectMethod(error.get(), get_message));
  check_exception(env);
  return message && to_modified_utf8(env, message.get()) == name;
}

// As "int Fixture.add(int, long)".
std::string as_in_source(const std::string& class_name, const std::string& name, const std::string& descriptor) {
  const MethodDescriptor parsed = parse_method_descriptor(descriptor);
  std::string parameters;
  for (const std::string_view parameter : parsed.parameters) {
    parameters += text(parameters.empty() ? "" : ", ", source_name(parameter));
  }
  return text(source_name(parsed.result), ' ', class_name, '.', name, '(', parameters, ')');
}

}  // namespace

void initialize_if_allowed(Call& call, const JavaClass& type) {
  if (!type.is_initialized(call.jni()) && call.access().may_initialize(call.java(), type)) {
    type.initialize(call.java());
  }
}

void initialize_if_allowed(Call& call, const Object& class_object) {
  const JavaClass& type = class_object.denoted_class();
  if (!type.is_initialized(call.jni())) {
    note_if_held(call, class_object);
    initialize_if_allowed(call, type);
  }
}

Member& look_up(Call& call, const Object& class_object, const std::string& name, const std::string& descriptor,
                bool is_static) {
  const JavaClass& type = class_object.denoted_class();
  JNIEnv* env = call.java();
  initialize_if_allowed(call, class_object);
  const Declaration* declaration = type.find(env, name, descriptor);
  // A static field does not hide an inherited instance field from JNI, nor the other way round.
  for (const JavaClass* each = type.superclass();
       each != nullptr && declaration != nullptr && declaration->is_field() && declaration->is(kStatic) != is_static;
       each = each->superclass()) {
    declaration = each->find(env, name, descriptor);
  }
  if (declaration == nullptr || declaration->is(kStatic) != is_static) {
    if (descriptor.starts_with('(')) {
      throw_missing_method(call, type, name, descriptor, is_static);
    }
    throw_missing_field(call, type, name, descriptor, is_static);
  }
  Member& member = call.library().members.intern(*declaration);
  if (member.access == Access::kNone) {
    note_if_held(call, class_object);
    call.access().decide(env, member, type);
  }
  return member;
}

void throw_missing_field(Call& call, const JavaClass& type, const std::string& name, const std::string& descriptor,
                         bool is_static) {
  throw_java(call.java(), "java/lang/NoSuchFieldError",
             is_static ? name : text(binary_name(type.descriptor()), '.', name, ' ', descriptor));
}

void throw_missing_method(Call& call, const JavaClass& type, const std::string& name, const std::string& descriptor,
                          bool is_static) {
  const std::string message = is_unknown_to_jvm(call, name, descriptor)
                                  ? name
                                  : text(is_static ? "static " : "", type.descriptor(), '.', name, descriptor);
  throw_java(call.java(), kNoSuchMethod, message);
}

void throw_missing_native(Call& call, const JavaClass& type, const std::string& name, const std::string& descriptor,
                          bool is_declared) {
  const std::string class_name = binary_name(type.descriptor());
  if (!is_method_descriptor(descriptor) || is_unknown_to_jvm(call, name, descriptor)) {
    throw_java(call.java(), kNoSuchMethod, text("Method ", class_name, '.', name, descriptor, " not found"));
  }
  throw_java(call.java(), kNoSuchMethod,
             text("Method '", as_in_source(class_name, name, descriptor), "' ",
                  is_declared ? "is not declared as native" : "name or signature does not match"));
}

}  // namespace cheri_jni::boundary
