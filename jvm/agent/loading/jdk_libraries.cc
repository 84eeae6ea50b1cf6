#include "jvm/agent/loading/jdk_libraries.h"

#include <algorithm>
#include <filesystem>
#include <list>
#include <mutex>

#include "jvm/agent/dispatch/stubs.h"
#include "jvm/agent/instance/domain.h"
#include "jvm/agent/loading/jdk_calls.h"
#include "jvm/jdk/own_libraries.h"
#include "libcheri-jni/policy/jdk_profile.h"

namespace cheri_jni::agent {
namespace {

// The boot loader unloads nothing.
std::mutex jdk_libraries_mutex;
[[clang::no_destroy]] std::list<JdkLibrary> jdk_libraries;

void* handle_of(JdkLibrary& library) { return library.in_jvm != nullptr ? library.in_jvm : &library; }

JdkLibrary* jdk_library_of(void* handle) {
  const std::lock_guard lock(jdk_libraries_mutex);
  const auto found = std::ranges::find(jdk_libraries, handle, handle_of);
  return found == jdk_libraries.end() ? nullptr : &*found;
}

}  // namespace

void* load_jdk_library(JNIEnv* env, const char* path, jboolean may_throw, const jdk::LibraryFunctions& jvm_functions) {
  const std::string name = std::filesystem::path(path).filename();
  const auto profile = std::ranges::find(jdk_profiles(), name, &JdkProfile::library);
  Authority* authority =
      profile == jdk_profiles().end() ? nullptr : application->configuration->jdk_authority(*profile);
  if (authority == nullptr) {
    return jvm_functions.load(path, may_throw);
  }
  jdk::prefer_jni(env, name);
  void* in_jvm = profile->is_also_in_jvm ? jvm_functions.load(path, may_throw) : nullptr;
  if (profile->is_also_in_jvm && in_jvm == nullptr) {
    return nullptr;
  }
  Sandbox& sandbox = new_library_sandbox(*application, *authority);
  const std::lock_guard lock(jdk_libraries_mutex);
  return handle_of(jdk_libraries.emplace_back(*profile, path, in_jvm, sandbox));
}

void* find_entry_in_jvm(void* handle, const char* symbol, const jdk::LibraryFunctions& jvm_functions) noexcept try {
  const std::string_view name = symbol;
  const auto confines = [&](const JdkProfile& profile) {
    return std::ranges::any_of(profile.confined, [&](const std::string& start) { return name.starts_with(start); });
  };
  JdkLibrary* library = jdk_library_of(handle);
  if (library == nullptr) {
    // A class on the boot class path may have loaded the library, or a copy, before the JDK did.
    void* function = jvm_functions.find_entry(handle, symbol);
    const auto profile = function == nullptr ? jdk_profiles().end() : std::ranges::find_if(jdk_profiles(), confines);
    if (profile != jdk_profiles().end() && application->configuration->jdk_authority(*profile) != nullptr) {
      throw SetupError(text("the application has loaded ", profile->library, " itself, so jdk=", profile->name,
                            " cannot confine it, and ", printable(name),
                            " will not run. Leave loading it to the JDK."));
    }
    return function;
  }
  void* in_jvm = library->in_jvm == nullptr ? nullptr : jvm_functions.find_entry(handle, symbol);
  if (!confines(library->profile)) {
    // The foreign-function API could get at the parsers by their other functions.
    return name.starts_with("Java_") || name.starts_with("JNI_On") ? in_jvm : nullptr;
  }
  return library->in_jvm != nullptr && in_jvm == nullptr
             ? nullptr
             : make_stub(new JdkEntry{*library, in_jvm, jdk::own_call_test(name)}, cheri_jni_jdk_entry);
} catch (const std::exception& error) {
  log_line(error.what());
  return nullptr;
}

}  // namespace cheri_jni::agent
