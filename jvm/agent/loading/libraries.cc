// The JDK loads libraries through three functions of the JVM, which libjava imports. With those redirected, the JDK
// itself still decides which class loader owns a library, calls JNI_OnLoad in the right context, and unloads.
#include "jvm/agent/loading/libraries.h"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "jvm/agent/dispatch/binding.h"
#include "jvm/agent/dispatch/scopes.h"
#include "jvm/agent/foreign/foreign_sandboxes.h"
#include "jvm/agent/foreign/jvm_symbols.h"
#include "jvm/agent/half/halves.h"
#include "jvm/agent/loading/foreign_lookups.h"
#include "jvm/agent/loading/held_back_libraries.h"
#include "jvm/agent/loading/jdk_libraries.h"
#include "jvm/agent/loading/library_groups.h"
#include "jvm/agent/loading/library_names.h"
#include "jvm/agent/loading/openings.h"
#include "jvm/agent/loading/unconfined_libraries.h"
#include "jvm/agent/reporting/exceptions.h"
#include "jvm/jdk/closing.h"
#include "jvm/jdk/foreign.h"
#include "jvm/jdk/introspection.h"
#include "jvm/jdk/library_loading.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/descriptors/descriptor_table.h"

namespace cheri_jni::agent {
namespace {

constexpr const char* kLinkError = "java/lang/UnsatisfiedLinkError";

jdk::LibraryFunctions jvm_functions;

// JNI_OnLoad is not told which library it is for, but the JDK calls it as soon as it has found it.
thread_local const SandboxedLibrary* last_looked_up;

// Libraries catch UnsatisfiedLinkError to try their next candidate. It is also logged, as they often swallow it.
void fail_to_link(JNIEnv* env, const std::string& message, const char* type = kLinkError) {
  log_line(printable(message));
  throw_to_java(env, type, message);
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

void unload_library(void* handle) noexcept {
  if (opening_of(handle) == nullptr) {
    jvm_functions.unload(handle);
  } else {
    close_opening(current_environment(), handle);
  }
}

// The JDK calls no JNI_OnLoad here, so this starts the library.
void* open_for_foreign_api(JNIEnv* env, Domain& domain, jclass owner, const std::string& name,
                           const std::string& path) {
  if (!jdk::has_linker_hooks(env)) {
    throw SetupError(kNeedsNewerJdk);
  }
  void* handle = open_in_sandbox(env, domain, owner, name, path, true);
  try {
    const SandboxedLibrary& library = *opening_of(handle)->library;
    if (library.file.expired() && !library.exports(kForeignRuntime)) {
      throw SetupError(text(path, " exports nothing to the foreign-function API. Link it again, with -rdynamic."));
    }
    attach_foreign_caller(env, *library.sandbox);
    start_library(env, *library.sandbox, library);
    return handle;
  } catch (...) {
    const ExceptionSetAside set_aside(env);
    unload_library(handle);
    throw;
  }
}

void* load_library(const char* path, jboolean may_throw) noexcept {
  JNIEnv* env = current_environment();
  std::optional<std::string> name;
  bool is_foreign = false;
  try {
    if (jdk::is_loading_for_itself(env, path)) {
      void* handle = load_jdk_library(env, path, may_throw, jvm_functions);
      jdk::watch_closes_in(path, handle);
      return handle;
    }
    is_foreign = jdk::is_foreign_function_load(env);
    const LocalReference owner(env, jdk::library_owner(env));
    const std::shared_ptr<Domain> domain = domain_of_class(env, owner.as_class());
    Configuration& configuration = *domain->configuration;
    const std::string file = is_foreign ? find_library_file(*domain, path) : path;
    LibraryNames names = names_on_disk(file);
    const auto [packed, neighbours] = configuration.needs_other_names(names) ? names_in_jars(env, file) : PackedNames();
    names.insert(names.end(), packed.begin(), packed.end());
    name = configuration.sandbox_for_library(names);
    if (!name && is_foreign && file.ends_with(".sandbox")) {
      name = std::filesystem::path(file).stem();
    }
    const bool is_matched = name.has_value();
    if (!is_matched && !is_foreign) {
      name = sandbox_of_dependent(path, neighbours);
    }
    if (!name && configuration.may_load_unsandboxed(file, packed)) {
      if (configuration.has_library_patterns()) {
        leave_halves_unconfined(env);
      }
      prepare_unconfined_load(path, names);
      return jvm_functions.load(path, may_throw);
    }
    if (!name) {
      throw_to_java(env, kLinkError, text(path, " is neither sandboxed nor in trusted_libs, so the policy refuses it"));
    } else if (is_foreign) {
      return open_for_foreign_api(env, *domain, owner.as_class(), *name, file);
    } else {
      return open_in_sandbox(env, *domain, owner.as_class(), *name, path, is_matched);
    }
  } catch (const JavaThrew&) {
    return nullptr;
  } catch (...) {
    const std::string message = text(name ? text("sandbox \"", *name, '"') : path, ": ", current_fault().what());
    fail_to_link(env, message, is_foreign ? "java/lang/IllegalArgumentException" : kLinkError);
  }
  return nullptr;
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

void* find_for_foreign_api(JNIEnv* env, jmethodID caller, void* handle, Opening* opening, const char* symbol) {
  if (std::string_view(symbol) == "dlopen") {
    guard_dlopen();
  }
  if (opening == nullptr) {
    return admit_jvm_symbol(env, caller, symbol, find_entry_in_jvm(handle, symbol, jvm_functions));
  }
  const SandboxedLibrary& library = *opening->library;
  if (const auto file = library.file.lock(); file != nullptr && library.is_held_back && library.exports(symbol)) {
    if (void* in_jvm = open_held_back(binary::link_name(file->path(), file->linkage()))) {
      return admit_jvm_symbol(env, caller, symbol, jvm_functions.find_entry(in_jvm, symbol));
    }
  }
  if (!opening->is_foreign && !may_have_symbol(env, caller, library, symbol)) {
    return admit_jvm_symbol(env, caller, symbol, find_in_c_library(symbol));
  }
  return opening->symbols.find(env, library, symbol) ? handle : nullptr;
}

void* find_library_entry(void* handle, const char* symbol) noexcept {
  const std::shared_ptr<Opening> opening = opening_of(handle);
  const std::string_view name = symbol;
  JNIEnv* env = current_environment();
  try {
    // The JDK binds its own native methods before the agent can look at a stack.
    const bool may_be_foreign = opening != nullptr || !(name.starts_with("Java_") || name.starts_with("JNI_"));
    if (jmethodID caller =
            may_be_foreign && jdk::phase() == JVMTI_PHASE_LIVE ? jdk::foreign_lookup_caller(env) : nullptr) {
      return find_for_foreign_api(env, caller, handle, opening.get(), symbol);
    }
    if (opening == nullptr) {
      return find_entry_in_jvm(handle, symbol, jvm_functions);
    }
    if (name == "JNI_OnLoad") {
      last_looked_up = opening->library.get();
      return reinterpret_cast<void*>(on_library_load);
    }
    if (name == "JNI_OnUnload" || !opening->library->exports(name)) {
      return nullptr;  // Sandbox::unload runs that.
    }
    if (name.starts_with("Java_")) {
      return handle;
    }
    throw SetupError(kNeedsNewerJdk);
  } catch (const JavaThrew&) {
    return nullptr;
  } catch (const std::exception& error) {
    const std::string& sandbox = opening != nullptr ? opening->library->sandbox.load()->name : "";
    fail_to_link(env, text(sandbox.empty() ? printable(name) : text("sandbox \"", sandbox, '"'), ": ", error.what()));
  }
  return nullptr;
}

}  // namespace

void intercept_library_loading() {
  jdk::report_closes_to(system_calls::note_close_by_java);
  jvm_functions = jdk::replace_library_functions({load_library, find_library_entry, unload_library});
}

void* library_stub(JNIEnv* env, jmethodID method, void* address) {
  const std::shared_ptr<Opening> opening = opening_of(address);
  if (opening == nullptr) {
    return nullptr;
  }
  const SandboxedLibrary* library = opening->library.get();
  Sandbox* sandbox = library->sandbox;
  const Binding* known = Binding::find(method);
  return known != nullptr && &known->sandbox() == sandbox
             ? known->stub()
             : Binding::for_library(env, method, *sandbox, library->joined_as).stub();
}

}  // namespace cheri_jni::agent
