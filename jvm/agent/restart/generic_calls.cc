#include "jvm/agent/restart/generic_calls.h"

#include <algorithm>
#include <array>

#include "jvm/agent/restart/loaded_classes.h"
#include "jvm/jdk/classes.h"

namespace cheri_jni::agent {
namespace {

// False if the call has no such array.
template <typename Visit>
bool visit_boxed_arguments(JNIEnv* env, const BoundMethod& method, CallArguments& arguments, const Visit& visit) {
  constexpr jsize kMostParameters = 255;
  const auto& references = method.declaration().references;
  const auto found = std::ranges::find(references, boundary::ObjectKind::kObjectArray, &Parameter::kind);
  if (found == references.end() || !is_generic(method)) {
    return false;
  }
  auto* array = static_cast<jobjectArray>(arguments.object(*found));
  const jsize length = array == nullptr ? 0 : std::min(env->GetArrayLength(array), kMostParameters);
  for (jsize index = 0; index < length; ++index) {
    visit(LocalReference(env, env->GetObjectArrayElement(array, index)).get());
  }
  return true;
}

std::optional<jlong> unbox(JNIEnv* env, jobject object) {
  static const std::array boxes{jdk::find_class(env, "java.lang.Integer"), jdk::find_class(env, "java.lang.Long"),
                                jdk::find_class(env, "java.lang.Short"), jdk::find_class(env, "java.lang.Byte")};
  for (jclass box : boxes) {
    if (object != nullptr && env->IsInstanceOf(object, box)) {
      const jlong value = env->CallLongMethod(object, env->GetMethodID(box, "longValue", "()J"));
      check_exception(env);
      return value;
    }
  }
  return std::nullopt;
}

}  // namespace

bool is_generic(const BoundMethod& method) {
  const Profile* profile = method.role().profile;
  return profile != nullptr && !profile->initializers.empty() &&
         (method.name().name.starts_with("invoke") || method.name().name.starts_with("call"));
}

jmethodID find_wrapper(JNIEnv* env, const BoundMethod& method) {
  constexpr int kDeepest = 16;
  for (jmethodID caller : jdk::callers(kDeepest)) {
    const std::optional<ProfiledClass> known = profile_of_class(jdk::declaring_class_name(env, caller));
    if (!is_of_jdk(env, caller) && (!known || known->profile != method.role().profile)) {
      return caller;
    }
  }
  return nullptr;
}

std::vector<std::optional<jlong>> integer_arguments(JNIEnv* env, const BoundMethod& method, CallArguments& arguments) {
  std::vector<std::optional<jlong>> values;
  if (!visit_boxed_arguments(env, method, arguments, [&](jobject each) { values.push_back(unbox(env, each)); })) {
    return arguments.integers(method);
  }
  return values;
}

std::vector<Word> wrapped_longs(JNIEnv* env, const BoundMethod& method, CallArguments& arguments) {
  std::vector<Word> values;
  visit_boxed_arguments(env, method, arguments, [&](jobject each) {
    for (const auto [id, type] : each != nullptr ? layout_of(env, each).fields : std::vector<ObjectLayout::Field>()) {
      if (type == 'J') {
        values.push_back(env->GetLongField(each, id));
      }
    }
  });
  return values;
}

}  // namespace cheri_jni::agent
