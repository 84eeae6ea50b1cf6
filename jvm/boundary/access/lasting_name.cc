#include "jvm/boundary/access/lasting_name.h"

#include <algorithm>

#include "jvm/jdk/classes.h"

namespace cheri_jni::boundary {
namespace {

// If the loader throws, the class keeps its exact name, which grants the least.
bool has_class_file(JNIEnv* env, const JavaClass& type) {
  const std::string& descriptor = type.descriptor();
  const LocalFrame frame(env);
  jmethodID find = env->GetMethodID(jdk::classes.class_class, "getResource", "(Ljava/lang/String;)Ljava/net/URL;");
  check_exception(env);
  jstring path = env->NewStringUTF(text('/', descriptor.substr(1, descriptor.size() - 2), ".class").c_str());
  check_exception(env);
  const bool is_found = env->CallObjectMethod(type.pin(env).type, find, path) != nullptr;
  return take_exception(env) != nullptr || is_found;
}

}  // namespace

std::string lasting_name(JNIEnv* env, const JavaClass& type) {
  if (type.superclass() != nullptr && type.superclass()->extends("java.lang.reflect.Proxy")) {
    for (const JavaClass* ancestor : type.ancestry(env)) {
      if (ancestor->is(kInterface) && !type.superclass()->is_subtype_of(*ancestor)) {
        return text(ancestor->name(), kGeneratedSuffix);
      }
    }
  }
  if (type.is_array() || (type.is_in_jdk() && !type.is_hidden())) {
    return type.name();
  }
  // The descriptor is one byte ahead of the name. A hidden class's has a dot before its address.
  std::string name = type.name().substr(0, type.descriptor().find_last_of(type.is_hidden() ? '.' : ';') - 1);
  const std::size_t simple_name = name.rfind('.') + 1;
  const std::size_t first_digit = name.find_first_of("0123456789", simple_name);
  const bool looks_made_up = first_digit != std::string::npos || std::ranges::count(name, '$') > 1;
  if (!type.is_hidden() && (!looks_made_up || has_class_file(env, type))) {
    return name;
  }
  const std::size_t first_dollar = name.find('$', simple_name);
  return text(name.substr(0, first_dollar != std::string::npos ? first_dollar : first_digit), kGeneratedSuffix);
}

}  // namespace cheri_jni::boundary
