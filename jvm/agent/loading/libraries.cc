// The JDK loads libraries through three functions of the JVM, which libjava imports. With those redirected, the JDK
// itself still decides which class loader owns a library, calls JNI_OnLoad in the right context, and unloads.
#include "jvm/agent/loading/libraries.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "jvm/agent/dispatch/binding.h"
#include "jvm/agent/dispatch/scopes.h"
#include "jvm/agent/dispatch/stubs.h"
#include "jvm/agent/half/halves.h"
#include "jvm/agent/loading/held_back_libraries.h"
#include "jvm/agent/loading/jdk_libraries.h"
#include "jvm/agent/loading/library_groups.h"
#include "jvm/agent/loading/library_names.h"
#include "jvm/agent/loading/settings.h"
#include "jvm/agent/loading/unconfined_libraries.h"
#include "jvm/agent/reporting/exceptions.h"
#include "jvm/jdk/closing.h"
#include "jvm/jdk/library_loading.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/descriptors/descriptor_table.h"

namespace cheri_jni::agent {
namespace {

constexpr const char* kLinkError = "java/lang/UnsatisfiedLinkError";

jdk::LibraryFunctions jvm_functions;

// One address serves as a library's handle, and as the address of each of its native methods' functions.
std::mutex handles_mutex;
[[clang::no_destroy]] std::unordered_map<void*, std::shared_ptr<SandboxedLibrary>> library_handles;

// JNI_OnLoad is not told which library it is for, but the JDK calls it as soon as it has found it.
thread_local const SandboxedLibrary* last_looked_up;

std::shared_ptr<SandboxedLibrary> library_of_handle(void* handle) {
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

void* load_into_sandbox(JNIEnv* env, Domain& domain, const std::string& name, const std::string& path,
                        bool is_matched) {
  std::shared_ptr<SandboxedLibrary> library = place_library(env, domain, name, path);
  library->is_held_back = !is_matched;
  if (!is_matched) {
    note_held_back(library->file.lock());
  }
  void* handle = make_stub(nullptr, refuse_direct_call);
  const std::lock_guard lock(handles_mutex);
  library_handles[handle] = std::move(library);
  return handle;
}

void* load_library(const char* path, jboolean may_throw) noexcept {
  JNIEnv* env = current_environment();
  std::optional<std::string> name;
  try {
    if (jdk::is_loading_for_itself(env, path)) {
      void* handle = load_jdk_library(env, path, may_throw, jvm_functions);
      jdk::watch_closes_in(path, handle);
      return handle;
    }
    // A library that the foreign-function API opens has no owner.
    const LocalReference owner(
        env, jdk::is_foreign_function_load(env) ? jdk::library_requester(env) : jdk::library_owner(env));
    const std::shared_ptr<Domain> domain = domain_of_class(env, owner.as_class());
    Configuration& configuration = *domain->configuration;
    LibraryNames names = names_on_disk(path);
    const auto [packed, neighbours] = configuration.needs_other_names(names) ? names_in_jars(env, path) : PackedNames();
    names.insert(names.end(), packed.begin(), packed.end());
    name = configuration.sandbox_for_library(names);
    const bool is_matched = name.has_value();
    if (!is_matched && !jdk::is_foreign_function_load(env)) {
      name = sandbox_of_dependent(path, neighbours);
    }
    if (!name && configuration.may_load_unsandboxed(path, packed)) {
      if (configuration.has_library_patterns()) {
        leave_halves_unconfined(env);
      }
      prepare_unconfined_load(path, names);
      return jvm_functions.load(path, may_throw);
    }
    if (!name) {
      throw_to_java(env, kLinkError, text(path, " is neither sandboxed nor in trusted_libs, so the policy refuses it"));
    } else if (jdk::is_foreign_function_load(env)) {
      fail_to_link(env, foreign_function_error(*name, path));
    } else {
      return load_into_sandbox(env, *domain, *name, path, is_matched);
    }
  } catch (...) {
    fail_to_link(env, text(name ? text("sandbox \"", *name, '"') : path, ": ", current_fault().what()));
  }
  return nullptr;
}

// Runs the library's constructors and JNI_OnLoad, and has each later instance do so too.
jint start_library(JNIEnv* env, Sandbox& sandbox, const SandboxedLibrary& library) {
  std::vector<std::string> recorded;
  std::ranges::copy_if(library.to_load, std::back_inserter(recorded),
                       [&](const std::string& path) { return sandbox.restarts.set_up.record_load(path); });
  try {
    CurrentCall call(sandbox);
    return in_held_instance(env, call, sandbox, sandbox.global, [&](SandboxInstance& instance) {
      jint version = instance.jni_version();
      for (const std::string& path : library.to_load) {
        version = sandbox.restarts.set_up.load(env, instance, path);
      }
      return version;
    });
  } catch (...) {
    for (const std::string& path : recorded) {
      sandbox.restarts.set_up.forget_load(path);
    }
    throw;
  }
}

jint JNICALL on_library_load(JavaVM* /*vm*/, void* /*reserved*/) noexcept {
  const SandboxedLibrary& library = *last_looked_up;
  Sandbox& sandbox = *library.sandbox;
  JNIEnv* env = current_environment();
  try {
    return start_library(env, sandbox, library);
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
  const std::shared_ptr<SandboxedLibrary> library = library_of_handle(handle);
  if (library == nullptr) {
    return find_entry_in_jvm(handle, symbol, jvm_functions);
  }
  const Sandbox* sandbox = library->sandbox;
  const std::string_view name = symbol;
  if (name == "JNI_OnLoad") {
    last_looked_up = library.get();
    return reinterpret_cast<void*>(on_library_load);
  }
  if (name == "JNI_OnUnload") {
    return nullptr;  // Sandbox::unload runs it.
  }
  try {
    if (!library->exports(name)) {
      return nullptr;
    }
    if (name.starts_with("Java_")) {
      return handle;
    }
    if (const auto file = library->file.lock(); file != nullptr && library->is_held_back) {
      if (void* in_jvm = open_held_back(binary::link_name(file->path(), file->linkage()))) {
        return jvm_functions.find_entry(in_jvm, symbol);
      }
    }
    fail_to_link(current_environment(), foreign_function_error(sandbox->name, name));
  } catch (const std::exception& error) {
    fail_to_link(current_environment(), text("sandbox \"", sandbox->name, "\": ", error.what()));
  }
  return nullptr;
}

void unload_library(void* handle) noexcept {
  const std::shared_ptr<SandboxedLibrary> library = library_of_handle(handle);
  if (library == nullptr) {
    jvm_functions.unload(handle);
    return;
  }
  {
    const std::lock_guard lock(handles_mutex);
    library_handles.erase(handle);
  }
  free_stub(handle);
  try {
    remove_library(current_environment(), *library);
  } catch (...) {
    library->sandbox.load()->fault_log.write(FaultLog::Occasion::kNormalEnd, current_fault());
  }
}

}  // namespace

void intercept_library_loading() {
  jdk::report_closes_to(system_calls::note_close_by_java);
  jvm_functions = jdk::replace_library_functions({load_library, find_library_entry, unload_library});
}

void* library_stub(JNIEnv* env, jmethodID method, void* address) {
  const std::shared_ptr<SandboxedLibrary> library = library_of_handle(address);
  if (library == nullptr) {
    return nullptr;
  }
  Sandbox* sandbox = library->sandbox;
  const Binding* known = Binding::find(method);
  return known != nullptr && &known->sandbox() == sandbox
             ? known->stub()
             : Binding::for_library(env, method, *sandbox, library->joined_as).stub();
}

}  // namespace cheri_jni::agent
