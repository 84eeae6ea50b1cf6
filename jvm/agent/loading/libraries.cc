// The JDK loads libraries through three functions of the JVM, which libjava imports. With those redirected, the JDK
// itself still decides which class loader owns a library, calls JNI_OnLoad in the right context, and unloads.
#include "jvm/agent/loading/libraries.h"

#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "jvm/agent/dispatch/binding.h"
#include "jvm/agent/dispatch/scopes.h"
#include "jvm/agent/dispatch/stubs.h"
#include "jvm/agent/loading/library_names.h"
#include "jvm/agent/loading/sandbox_loader.h"
#include "jvm/agent/loading/settings.h"
#include "jvm/agent/loading/unconfined_libraries.h"
#include "jvm/agent/reporting/exceptions.h"
#include "jvm/jdk/library_loading.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

constexpr const char* kLinkError = "java/lang/UnsatisfiedLinkError";

jdk::LibraryFunctions jvm_functions;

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

void* load_into_sandbox(JNIEnv* env, const std::string& name, const std::string& path) {
  Sandbox& sandbox = new_library_sandbox(settings.configuration->authority(name));
  load_library_sandbox(env, sandbox, path);
  void* handle = make_stub(nullptr, refuse_direct_call);
  const std::lock_guard lock(handles_mutex);
  library_handles[handle] = &sandbox;
  return handle;
}

void* load_library(const char* path, jboolean may_throw) noexcept {
  JNIEnv* env = current_environment();
  std::optional<std::string> name;
  try {
    if (jdk::is_loading_for_itself(env, path)) {
      return jvm_functions.load(path, may_throw);
    }
    Configuration& configuration = *settings.configuration;
    LibraryNames names = names_on_disk(path);
    const LibraryNames packed = configuration.needs_other_names(names) ? names_in_jars(env, path) : LibraryNames();
    names.insert(names.end(), packed.begin(), packed.end());
    name = configuration.sandbox_for_library(names);
    if (!name && configuration.may_load_unsandboxed(path, packed)) {
      prepare_unconfined_load(path, names);
      return jvm_functions.load(path, may_throw);
    }
    if (!name) {
      throw_to_java(env, kLinkError, text(path, " is neither sandboxed nor in trusted_libs, so the policy refuses it"));
    } else if (jdk::is_foreign_function_load(env)) {
      fail_to_link(env, foreign_function_error(*name, path));
    } else {
      return load_into_sandbox(env, *name, path);
    }
  } catch (...) {
    fail_to_link(env, text(name ? text("sandbox \"", *name, '"') : path, ": ", current_fault().what()));
  }
  return nullptr;
}

jint JNICALL on_library_load(JavaVM* /*vm*/, void* /*reserved*/) noexcept {
  Sandbox& sandbox = *last_looked_up;
  JNIEnv* env = current_environment();
  try {
    CurrentCall call(sandbox);
    return in_held_instance(env, call, sandbox, sandbox.global,
                            [](SandboxInstance& instance) { return instance.jni_version(); });
  } catch (...) {
    const Fault fault = current_fault();
    if (fault.reason() != Reason::kUnavailable) {
      throw_to_java(env, sandbox.name, fault);
    } else if (!env->ExceptionCheck()) {  // What JNI_OnLoad itself threw goes to System.load's caller, as ever.
      throw_to_java(env, kLinkError, text("sandbox \"", sandbox.name, "\": ", fault.what()));
    }
    return JNI_ERR;
  }
}

void* find_library_entry(void* handle, const char* symbol) noexcept {
  Sandbox* sandbox = sandbox_of_handle(handle);
  if (sandbox == nullptr) {
    return jvm_functions.find_entry(handle, symbol);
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
    if (!sandbox->code.get()->sandbox_class->exports(name)) {
      return nullptr;
    }
    if (name.starts_with("Java_")) {
      return handle;
    }
    fail_to_link(current_environment(), foreign_function_error(sandbox->name, name));
  } catch (const std::exception& error) {
    fail_to_link(current_environment(), text("sandbox \"", sandbox->name, "\": ", error.what()));
  }
  return nullptr;
}

void unload_library(void* handle) noexcept {
  Sandbox* sandbox = sandbox_of_handle(handle);
  if (sandbox == nullptr) {
    jvm_functions.unload(handle);
    return;
  }
  try {
    sandbox->unload(current_environment());
  } catch (...) {
    sandbox->fault_log.write(FaultLog::Occasion::kNormalEnd, current_fault());
  }
}

}  // namespace

void intercept_library_loading() {
  jvm_functions = jdk::replace_library_functions({load_library, find_library_entry, unload_library});
}

void* library_stub(JNIEnv* env, jmethodID method, void* address) {
  Sandbox* sandbox = sandbox_of_handle(address);
  if (sandbox == nullptr) {
    return nullptr;
  }
  const Binding* known = Binding::find(method);
  return known != nullptr && &known->sandbox() == sandbox ? known->stub()
                                                          : Binding::for_library(env, method, *sandbox).stub();
}

}  // namespace cheri_jni::agent
