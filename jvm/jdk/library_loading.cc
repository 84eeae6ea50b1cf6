#include "jvm/jdk/library_loading.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string_view>
#include <vector>

#include "jvm/jdk/classes.h"
#include "jvm/jdk/closing.h"
#include "jvm/jdk/introspection.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/binary/elf/imports.h"

namespace cheri_jni::jdk {
namespace {

constexpr int kLoaderDepth = 64;

// How the names start of the classes that may stand between a library and whoever asked for it.
constexpr auto kLoadingClasses = std::to_array<std::string_view>(
    {"jdk/internal/loader/NativeLibrar", "java/lang/ClassLoader", "java/lang/Runtime", "java/lang/System",
     "jdk/internal/loader/RawNativeLibrar", "java/lang/foreign/", "java/security/AccessController",
     "java/lang/reflect/", "java/lang/invoke/", "jdk/internal/reflect/"});

[[clang::no_destroy]] std::string jdk_directory;

template <typename Function>
Function* replace_import(void* libjava, const char* symbol, Function* replacement) {
  if (!elf::redirect_import(libjava, symbol, reinterpret_cast<void*>(replacement))) {
    throw SetupError(text("this JDK is not supported: its libjava does not import ", symbol));
  }
  return reinterpret_cast<Function*>(dlsym(libjava, symbol));
}

// The name of a package would not do: JNA's is com.sun.jna.
bool is_in_jdk_module(JNIEnv* env, jclass type) {
  jobject module = env->GetModule(type);
  jfieldID field = env->GetFieldID(env->GetObjectClass(module), "name", "Ljava/lang/String;");
  jobject string = field == nullptr ? nullptr : env->GetObjectField(module, field);
  const std::string name = string == nullptr ? "" : to_modified_utf8(env, string);
  return name.starts_with("java.") || name.starts_with("jdk.");
}

}  // namespace

LibraryFunctions replace_library_functions(const LibraryFunctions& replacements) {
  const std::string path = system_property("sun.boot.library.path");
  jdk_directory = path.substr(0, path.find(':'));
  // libjava is not loaded yet. When the JVM opens it, it gets this same copy.
  void* libjava = dlopen((jdk_directory + "/libjava.so").c_str(), RTLD_NOW);
  if (libjava == nullptr) {
    throw SetupError(text("cannot open the JDK's libjava: ", dlerror()));
  }
  watch_closes_in("/libjava.so", libjava);
  return {replace_import(libjava, "JVM_LoadLibrary", replacements.load),
          replace_import(libjava, "JVM_FindLibraryEntry", replacements.find_entry),
          replace_import(libjava, "JVM_UnloadLibrary", replacements.unload)};
}

bool is_in_jdk_directory(const std::string& path) {
  // A JDK may be a tree of links, which Java resolves before it loads a library.
  std::error_code error;
  return (path.starts_with(jdk_directory + '/') && path.find("/../") == std::string::npos) ||
         std::filesystem::equivalent(path, jdk_directory / std::filesystem::path(path).filename(), error);
}

// jlink and installers put an application's libraries among the JDK's, so what tells them apart is who asks.
bool is_loading_for_itself(JNIEnv* env, const std::string& path) {
  if (!is_in_jdk_directory(path)) {
    return false;
  }
  if (phase() != JVMTI_PHASE_LIVE || path.ends_with("/libjawt.so")) {  // That one is there for applications to load.
    return true;
  }
  const LocalFrame frame(env, 2 * kLoaderDepth);
  for (jmethodID method : callers(kLoaderDepth)) {
    jclass declaring = declaring_class(method);
    const std::string caller = class_name(declaring);
    if (std::ranges::none_of(kLoadingClasses, [&](std::string_view prefix) { return caller.starts_with(prefix); })) {
      return is_in_jdk_module(env, declaring);
    }
  }
  return true;
}

bool is_foreign_function_load(JNIEnv* env) {
  const std::vector<jmethodID> stack = callers(1);
  return !stack.empty() && declaring_class_name(env, stack[0]) == "jdk/internal/loader/RawNativeLibraries";
}

jclass library_owner(JNIEnv* env) {
  if (is_foreign_function_load(env)) {
    return library_requester(env);
  }
  jclass libraries = env->FindClass("jdk/internal/loader/NativeLibraries");
  jmethodID method =
      libraries == nullptr ? nullptr : env->GetStaticMethodID(libraries, "getFromClass", "()Ljava/lang/Class;");
  jobject found = method == nullptr ? nullptr : env->CallStaticObjectMethod(libraries, method);
  return take_exception(env) == nullptr ? static_cast<jclass>(found) : nullptr;
}

jclass library_requester(JNIEnv* env) {
  for (jmethodID method : callers(kLoaderDepth)) {
    if (LocalReference declaring(env, declaring_class(method)); loader_of(env, declaring.as_class())) {
      return static_cast<jclass>(declaring.release());
    }
  }
  return nullptr;
}

}  // namespace cheri_jni::jdk
