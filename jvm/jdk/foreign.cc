#include "jvm/jdk/foreign.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <vector>

#include "jvm/jdk/classes.h"
#include "jvm/jdk/introspection.h"
#include "jvm/jdk/raw_access.h"

namespace cheri_jni::jdk {
namespace {

constexpr int kFirstForeignRelease = 22;
constexpr int kLookupDepth = 64;

struct HookedClass {
  std::string_view name;
  jint methods;
  bool may_be_late = false;  // Its hooks matter only once a sandbox has given a pointer.
  std::atomic<bool> is_hooked = false;
};
std::array<HookedClass, 4> hooked_classes{{{"java/lang/foreign/SymbolLookup", 2},
                                           {"jdk/internal/foreign/abi/AbstractLinker", 3},
                                           {"jdk/internal/foreign/AbstractMemorySegmentImpl", 2, true},
                                           {"jdk/internal/foreign/LayoutPath", 1}}};

std::atomic<jmethodID> upcall_method;

// Has the agent see a class again. With -Xverify:all, the JVM loads some before the agent can run Java code.
void redefine_unchanged(JNIEnv* env, jclass type) {
  const LocalFrame frame(env);
  jclass rewriter = check_class(env, "Rewriter");
  jmethodID file_of = check_method(env, rewriter, "fileOf", "(Ljava/lang/Class;)[B");
  auto* file = static_cast<jbyteArray>(env->CallStaticObjectMethod(rewriter, file_of, type));
  check_exception(env);
  const jsize size = env->GetArrayLength(file);
  std::vector<unsigned char> bytes(size);
  env->GetByteArrayRegion(file, 0, size, reinterpret_cast<jbyte*>(bytes.data()));
  jvmtiCapabilities capabilities{};
  capabilities.can_redefine_classes = 1;
  check_jvmti(jvm.jvmti->AddCapabilities(&capabilities));
  const jvmtiClassDefinition definition{type, size, bytes.data()};
  check_jvmti(jvm.jvmti->RedefineClasses(1, &definition));
}

}  // namespace

bool has_foreign_api() {
  static const bool has_it = release() >= kFirstForeignRelease;
  return has_it;
}

bool mentions_foreign_api(std::string_view class_file) {
  return has_foreign_api() && class_file.find("java/lang/foreign/") != std::string_view::npos;
}

bool has_only_known_segments(std::string_view class_file) {
  const auto lacks = [&](std::string_view name) { return class_file.find(name) == std::string_view::npos; };
  return mentions_foreign_api(class_file) && lacks("ofAddress") && lacks("Unsafe") && lacks("DirectBuffer");
}

bool needs_linker_hooks(std::string_view class_name) {
  return std::ranges::find(hooked_classes, class_name, &HookedClass::name) != hooked_classes.end() && has_foreign_api();
}

jmethodID foreign_lookup_caller(JNIEnv* env) {
  constexpr auto kRelays = std::to_array<std::string_view>(
      {"jdk/internal/loader/", "java/lang/ClassLoader", "java/lang/System", "java/util/Optional", "java/lang/invoke/",
       "java/lang/reflect/", "jdk/internal/reflect/"});
  bool is_foreign = false;
  const std::vector<jmethodID> stack = callers(kLookupDepth);
  for (jmethodID method : stack) {
    const std::string name = declaring_class_name(env, method);
    if (name.starts_with("java/lang/foreign/") || name.starts_with("jdk/internal/foreign/")) {
      is_foreign = true;
    } else if (std::ranges::none_of(std::span(kRelays).first(is_foreign ? kRelays.size() : 3),
                                    [&](std::string_view prefix) { return name.starts_with(prefix); })) {
      return is_foreign ? method : nullptr;
    }
  }
  return is_foreign ? stack.back() : nullptr;
}

std::string add_linker_hooks(JNIEnv* env, std::string_view class_name, std::string_view class_file) {
  HookedClass& hooked = *std::ranges::find(hooked_classes, class_name, &HookedClass::name);
  // The hooks are in java.base, and call classes that are in no named module.
  check_jvmti(jvm.jvmti->AddModuleReads(env->GetModule(classes.object), env->GetModule(check_class(env, "Checks"))));
  std::string changed = rewrite_with(env, "hook", class_file, hooked.methods);
  hooked.is_hooked = true;
  return changed;
}

bool has_linker_hooks(JNIEnv* env) {
  return has_foreign_api() && std::ranges::all_of(hooked_classes, [&](const HookedClass& hooked) {
           if (!hooked.is_hooked) {
             std::string name(hooked.name);
             std::ranges::replace(name, '/', '.');
             const LocalReference type = load_class(env, nullptr, name);
             if (!hooked.is_hooked && hooked.may_be_late) {
               redefine_unchanged(env, type.as_class());
             }
           }
           return hooked.is_hooked.load();
         });
}

LocalReference new_foreign_sandbox(JNIEnv* env, int half, bool is_capability) {
  const LocalReference type(env, check_class(env, "ForeignSandbox"));
  jmethodID constructor = env->GetMethodID(type.as_class(), "<init>", "(IZ)V");
  check_exception(env);
  upcall_method = env->GetMethodID(type.as_class(), "upcall", "(I[J)Z");
  check_exception(env);
  LocalReference made(env, env->NewObject(type.as_class(), constructor, half, is_capability));
  check_exception(env);
  return made;
}

void attach_foreign_sandbox(JNIEnv* env, jobject sandbox, int half) {
  const LocalReference type(env, check_class(env, "Regions"));
  env->CallStaticVoidMethod(type.as_class(),
                            check_method(env, type.as_class(), "attach", "(ILjava/cherijni/ForeignSandbox;)V"), half,
                            sandbox);
  check_exception(env);
}

std::uint64_t find_foreign_symbol(JNIEnv* env, jobject sandbox, std::string_view name) {
  const LocalFrame frame(env);
  jclass type = check_class(env, "Linking");
  jmethodID find = check_method(env, type, "find", "(Ljava/cherijni/ForeignSandbox;[B)J");
  const jlong pointer = env->CallStaticLongMethod(type, find, sandbox, new_bytes(env, name));
  check_exception(env);
  return pointer;
}

void expect_foreign_symbol(JNIEnv* env, jobject sandbox, std::string_view name, std::uint64_t pointer) {
  const LocalFrame frame(env);
  jclass type = check_class(env, "Linking");
  jmethodID expect = check_method(env, type, "expect", "(Ljava/cherijni/ForeignSandbox;[BJ)V");
  env->CallStaticVoidMethod(type, expect, sandbox, new_bytes(env, name), pointer);
  check_exception(env);
}

bool run_upcall(JNIEnv* env, jobject sandbox, jint number, std::span<jlong> frame) {
  const auto count = static_cast<jsize>(frame.size());
  const LocalReference words(env, env->NewLongArray(count));
  auto* array = static_cast<jlongArray>(words.get());
  if (array == nullptr) {
    return false;
  }
  env->SetLongArrayRegion(array, 0, count, frame.data());
  const bool has_run = env->CallBooleanMethod(sandbox, upcall_method, number, array);
  if (env->ExceptionCheck()) {
    return false;
  }
  env->GetLongArrayRegion(array, 0, count, frame.data());
  return has_run;
}

}  // namespace cheri_jni::jdk
