// The JDK loads libraries through three functions of the JVM, which libjava imports. With those redirected, the JDK
// itself still decides which class loader owns a library, calls JNI_OnLoad in the right context, and unloads.
#include "jvm/agent/libraries.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "jvm/agent/agent.h"
#include "jvm/agent/binding.h"
#include "jvm/agent/class_search.h"
#include "jvm/agent/exceptions.h"
#include "jvm/agent/imports.h"
#include "jvm/agent/library_names.h"
#include "jvm/agent/library_paths.h"
#include "jvm/agent/sandbox_registry.h"
#include "jvm/agent/scopes.h"
#include "jvm/agent/stubs.h"
#include "jvm/agent/unconfined_libraries.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

constexpr const char* kLinkError = "java/lang/UnsatisfiedLinkError";
constexpr int kLoaderDepth = 64;

// How the names of classes start.
constexpr auto kLoadingMachinery = std::to_array<std::string_view>(
    {"jdk/internal/loader/NativeLibrar", "java/lang/ClassLoader", "java/lang/Runtime", "java/lang/System",
     "jdk/internal/loader/RawNativeLibrar", "java/lang/foreign/", "java/security/AccessController",
     "java/lang/reflect/", "java/lang/invoke/", "jdk/internal/reflect/"});

void* (*jvm_load_library)(const char*, jboolean);
void* (*jvm_find_library_entry)(void*, const char*);
void (*jvm_unload_library)(void*);

// One address serves as a library's handle, and as the address of each of its native methods' functions.
std::mutex handles_mutex;
[[clang::no_destroy]] std::unordered_map<void*, Sandbox*> library_handles;

// JNI_OnLoad is not told which library it is for, but the JDK calls it as soon as it has found it.
thread_local Sandbox* last_looked_up;

Sandbox* sandbox_of_handle(void* handle) {
  const std::lock_guard lock(handles_mutex);
  const auto found = library_handles.find(handle);
  return found == library_handles.end() ? nullptr : found->second;
}

// The JVM never calls this, as library_stub replaces it. Only a foreign-function call to a Java_ symbol gets here.
void refuse_direct_call() {
  log_line("a sandboxed library's JNI function was called through the foreign-function API, and did not run.");
}

std::string foreign_function_error(const std::string& sandbox, std::string_view what) {
  return text(
      "sandbox \"", sandbox, "\": Java asked for ", printable(what),
      " through the foreign-function API. Only calls through JNI can be sandboxed. Use a release or a setting of "
      "the library that uses JNI (often -Djdk.util.jar.enableMultiRelease=false), or leave it out of libs=.");
}

// Libraries catch UnsatisfiedLinkError to try their next candidate. It is also logged, as they often swallow it.
void fail_to_link(JNIEnv* env, const std::string& message) {
  log_line(printable(message));
  throw_to_java(env, kLinkError, message);
}

bool is_foreign_function_load(JNIEnv* env) {
  const LocalFrame frame(env);
  const std::vector<jmethodID> stack = callers(1);
  return !stack.empty() && class_name(declaring_class(stack[0])) == "jdk/internal/loader/RawNativeLibraries";
}

// The class that called System.load: the nearest one that is not the JDK's.
jclass loading_class(JNIEnv* env) {
  for (jmethodID method : callers(kLoaderDepth)) {
    jclass declaring = declaring_class(method);
    jobject loader = nullptr;
    check(the_agent.jvmti->GetClassLoader(declaring, &loader), "GetClassLoader");
    if (loader != nullptr) {
      return declaring;
    }
    env->DeleteLocalRef(declaring);
  }
  return nullptr;
}

// The name of a package would not do: JNA's is com.sun.jna.
bool is_in_jdk_module(JNIEnv* env, jclass type) {
  jobject module = env->GetModule(type);
  jfieldID field = env->GetFieldID(env->GetObjectClass(module), "name", "Ljava/lang/String;");
  auto* name = field == nullptr ? nullptr : static_cast<jstring>(env->GetObjectField(module, field));
  const char* letters = name == nullptr ? nullptr : env->GetStringUTFChars(name, nullptr);
  if (letters == nullptr) {
    return false;
  }
  const bool is_jdks = std::string_view(letters).starts_with("java.") || std::string_view(letters).starts_with("jdk.");
  env->ReleaseStringUTFChars(name, letters);
  return is_jdks;
}

// jlink and installers put an application's libraries among the JDK's, so what tells them apart is who asks.
bool is_jdks_own(JNIEnv* env, const std::string& path) {
  if (!is_in_jdk_directory(path)) {
    return false;
  }
  jvmtiPhase phase = JVMTI_PHASE_ONLOAD;
  the_agent.jvmti->GetPhase(&phase);
  if (phase != JVMTI_PHASE_LIVE || path.ends_with("/libjawt.so")) {  // That one is there for applications to load.
    return true;
  }
  const LocalFrame frame(env, 2 * kLoaderDepth);
  for (jmethodID method : callers(kLoaderDepth)) {
    jclass declaring = declaring_class(method);
    const std::string caller = class_name(declaring);
    const auto is_prefix = [&](std::string_view prefix) { return caller.starts_with(prefix); };
    if (std::ranges::none_of(kLoadingMachinery, is_prefix)) {
      return is_in_jdk_module(env, declaring);
    }
  }
  return true;
}

// The sandbox classes that annotations have named so far.
std::vector<std::string> annotated_names() {
  std::vector<std::string> names;
  for (const Sandbox* sandbox : all_sandboxes()) {
    if (sandbox->origin() == Sandbox::Origin::kAnnotation) {
      names.push_back(sandbox->name());
    }
  }
  return names;
}

// A System.loadLibrary that was left beside @Sandbox must not run the same code in the JVM.
std::optional<std::string> sandbox_by_annotation(const LibraryNames& names) {
  for (const std::string& sandbox : annotated_names()) {
    if (std::ranges::any_of(names, [&](const std::string& name) { return is_library_named(name, sandbox); })) {
      return sandbox;
    }
  }
  return std::nullopt;
}

void* load_into_sandbox(JNIEnv* env, const std::string& name, const std::string& path) {
  Sandbox& sandbox = new_library_sandbox(name);
  const std::string& rebuilt = sandbox.authority().policy().sandbox_file;
  sandbox.load(env, [&] { return open_sandbox_class(rebuilt.empty() ? path : rebuilt, sandbox.authority()); });
  const LocalFrame frame(env);
  if (jclass home = loading_class(env)) {
    sandbox.code()->library->add_owner_class(env, home);
  }
  void* handle = make_stub(nullptr, refuse_direct_call);
  const std::lock_guard lock(handles_mutex);
  library_handles[handle] = &sandbox;
  return handle;
}

void* load_library(const char* path, jboolean may_throw) noexcept {
  JNIEnv* env = current_env();
  std::optional<std::string> name;
  try {
    if (is_jdks_own(env, path)) {
      return jvm_load_library(path, may_throw);
    }
    Configuration& configuration = *the_agent.configuration;
    LibraryNames names = names_on_disk(path);
    const bool needs_packed = configuration.needs_other_names(names) || !annotated_names().empty();
    const LibraryNames packed = needs_packed ? names_in_jars(env, path) : LibraryNames();
    names.insert(names.end(), packed.begin(), packed.end());
    name = configuration.sandbox_for_library(names);
    if (!name && !configuration.is_trusted(path, packed)) {
      name = sandbox_by_annotation(names);
    }
    if (!name && configuration.may_load_unsandboxed(path, packed)) {
      prepare_unconfined_load(path, names);
      return jvm_load_library(path, may_throw);
    }
    if (!name) {
      throw_to_java(env, kLinkError, text(path, " is neither sandboxed nor in trusted_libs, so the policy refuses it"));
    } else if (is_foreign_function_load(env)) {
      fail_to_link(env, foreign_function_error(*name, path));
    } else {
      return load_into_sandbox(env, *name, path);
    }
  } catch (const std::exception& error) {
    fail_to_link(env, text(name ? text("sandbox \"", *name, '"') : path, ": ", error.what()));
  }
  return nullptr;
}

jint JNICALL on_library_load(JavaVM* /*vm*/, void* /*reserved*/) noexcept {
  Sandbox& sandbox = *last_looked_up;
  JNIEnv* env = current_env();
  try {
    Visit visit(sandbox.index());
    return in_seat(env, visit, sandbox.global_seat(), [](Cell& cell) { return cell.jni_version(); });
  } catch (...) {
    const Fault fault = current_fault();
    if (fault.reason() != Reason::kUnavailable) {
      throw_to_java(env, sandbox.name(), fault);
    } else if (!env->ExceptionCheck()) {  // What JNI_OnLoad itself threw goes to System.load's caller, as ever.
      throw_to_java(env, kLinkError, text("sandbox \"", sandbox.name(), "\": ", fault.what()));
    }
    return JNI_ERR;
  }
}

void* find_library_entry(void* handle, const char* symbol) noexcept {
  Sandbox* sandbox = sandbox_of_handle(handle);
  if (sandbox == nullptr) {
    return jvm_find_library_entry(handle, symbol);
  }
  const std::string_view name = symbol;
  if (name == "JNI_OnLoad") {
    last_looked_up = sandbox;
    return reinterpret_cast<void*>(on_library_load);
  }
  if (name == "JNI_OnUnload") {
    return nullptr;  // Sandbox::unload runs it.
  }
  try {
    if (!sandbox->code()->sandbox_class->exports(name)) {
      return nullptr;
    }
    if (name.starts_with("Java_")) {
      return handle;
    }
    fail_to_link(current_env(), foreign_function_error(sandbox->name(), name));
  } catch (const std::exception& error) {
    fail_to_link(current_env(), text("sandbox \"", sandbox->name(), "\": ", error.what()));
  }
  return nullptr;
}

void unload_library(void* handle) noexcept {
  if (Sandbox* sandbox = sandbox_of_handle(handle)) {
    sandbox->unload(current_env());
  } else {
    jvm_unload_library(handle);
  }
}

template <typename Function, typename Replacement>
void intercept(void* libjava, const char* symbol, Function*& original, Replacement* replacement) {
  original = reinterpret_cast<Function*>(dlsym(libjava, symbol));
  if (!redirect_import(libjava, symbol, reinterpret_cast<void*>(replacement))) {
    throw SetupError(text("this JDK is not supported: its libjava does not import ", symbol));
  }
}

}  // namespace

void intercept_library_loading() {
  // libjava is not loaded yet. When the JVM opens it, it gets this same copy.
  void* libjava = dlopen((jdk_directory() + "/libjava.so").c_str(), RTLD_NOW);
  if (libjava == nullptr) {
    throw SetupError(text("cannot open the JDK's libjava: ", dlerror()));
  }
  intercept(libjava, "JVM_LoadLibrary", jvm_load_library, load_library);
  intercept(libjava, "JVM_FindLibraryEntry", jvm_find_library_entry, find_library_entry);
  intercept(libjava, "JVM_UnloadLibrary", jvm_unload_library, unload_library);
}

void* library_stub(JNIEnv* env, jmethodID method, void* address) {
  Sandbox* sandbox = sandbox_of_handle(address);
  if (sandbox == nullptr) {
    return nullptr;
  }
  const Binding* known = Binding::find(method);
  return known != nullptr && &known->sandbox() == sandbox
             ? known->stub()
             : Binding::create(env, method, *sandbox, Scope::kGlobal, "").stub();
}

}  // namespace cheri_jni::agent
