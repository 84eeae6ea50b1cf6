#include "jvm/agent/reporting/java_calls.h"

#include "jvm/jdk/classes.h"
#include "jvm/jdk/jni_support.h"

namespace cheri_jni::agent {

// FindClass would miss it where a module has the annotation alone.
jclass find_api_class(JNIEnv* env, const char* name) {
  try {
    return jdk::find_class(env, name);
  } catch (const JavaThrew&) {
    throw SetupError(text("cannot load ", name, " from cheri-jni.jar"));
  }
}

jbyteArray to_bytes(JNIEnv* env, std::string_view bytes) {
  const auto size = static_cast<jsize>(bytes.size());
  jbyteArray array = env->ExceptionCheck() ? nullptr : env->NewByteArray(size);
  if (array != nullptr) {
    env->SetByteArrayRegion(array, 0, size, reinterpret_cast<const jbyte*>(bytes.data()));
  }
  return array;
}

jobject to_string(JNIEnv* env, std::string_view utf8) {
  jbyteArray bytes = to_bytes(env, utf8);
  jstring charset = bytes == nullptr ? nullptr : env->NewStringUTF("UTF-8");
  jclass type = charset == nullptr ? nullptr : env->GetObjectClass(charset);
  return type == nullptr
             ? nullptr
             : env->NewObject(type, env->GetMethodID(type, "<init>", "([BLjava/lang/String;)V"), bytes, charset);
}

std::string from_bytes(JNIEnv* env, jbyteArray array) {
  std::string bytes(env->GetArrayLength(array), '\0');
  env->GetByteArrayRegion(array, 0, static_cast<jsize>(bytes.size()), reinterpret_cast<jbyte*>(bytes.data()));
  return bytes;
}

std::string describe_exception(JNIEnv* env, jthrowable thrown) {
  jmethodID to_string = env->GetMethodID(env->GetObjectClass(thrown), "toString", "()Ljava/lang/String;");
  auto* string = static_cast<jstring>(env->CallObjectMethod(thrown, to_string));
  const char* characters =
      env->ExceptionCheck() || string == nullptr ? nullptr : env->GetStringUTFChars(string, nullptr);
  env->ExceptionClear();
  if (characters == nullptr) {
    return "an exception";
  }
  std::string description = printable(characters);
  env->ReleaseStringUTFChars(string, characters);
  return description;
}

}  // namespace cheri_jni::agent
