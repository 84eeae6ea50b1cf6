#include "jvm/agent/loading/library_identity.h"

#include <filesystem>
#include <ranges>
#include <set>

#include "jvm/agent/instance/jni_names.h"
#include "jvm/agent/reporting/java_calls.h"
#include "jvm/jdk/classes.h"
#include "jvm/jdk/introspection.h"
#include "jvm/jdk/library_loading.h"

namespace cheri_jni::agent {
namespace {

// Null if Java threw, or `receiver` is null.
jobject call_or_null(JNIEnv* env, jobject receiver, const char* name, const char* descriptor, jobject argument) {
  jmethodID method = receiver == nullptr || env->ExceptionCheck()
                         ? nullptr
                         : env->GetMethodID(env->GetObjectClass(receiver), name, descriptor);
  jobject result = method == nullptr ? nullptr : env->CallObjectMethod(receiver, method, argument);
  return take_exception(env) == nullptr ? result : nullptr;
}

// The class's jar, without loading the class. A folder holds all of an application's classes, so there only a package
// counts as one half, and in the unnamed package only a class.
std::string half_around(JNIEnv* env, jobject loader, const std::string& class_name) {
  const std::string resource = class_name + ".class";
  jobject found =
      call_or_null(env, loader, "getResource", "(Ljava/lang/String;)Ljava/net/URL;", to_string(env, resource));
  jobject spelled = call_or_null(env, found, "toString", "()Ljava/lang/String;", nullptr);
  std::string url = spelled == nullptr ? "" : to_modified_utf8(env, spelled);
  if (const std::size_t jar_end = url.rfind("!/"); jar_end != std::string::npos) {
    return url.substr(0, jar_end);
  }
  return class_name.find('/') == std::string::npos ? url : url.substr(0, url.rfind('/'));
}

std::set<std::string> classes_served_by(const binary::LibraryFile& file) {
  std::set<std::string> classes;
  for (const std::string& symbol : file.exported_names()) {
    if (std::optional<std::string> name = class_of_jni_name(symbol)) {
      classes.insert(*std::move(name));
    }
  }
  return classes;
}

// The class that loads a library may serve many. It stands in only where natives are registered, and not exported.
std::string half_of_unknown(JNIEnv* env, jobject loader, const std::set<std::string>& classes,
                            const std::string& requester) {
  constexpr std::size_t kMostTries = 8;  // Libraries keep functions for classes that are gone.
  for (const std::string& name : classes | std::views::take(kMostTries)) {
    if (std::string half = half_around(env, loader, name); !half.empty()) {
      return half;
    }
  }
  return requester.empty() ? "" : half_around(env, loader, requester);
}

}  // namespace

LibraryIdentity identify_library(JNIEnv* env, Configuration& configuration, const std::string& matched,
                                 const binary::LibraryFile& file) {
  const LocalFrame frame(env, 128);
  LibraryIdentity identity;
  identity.has_jni_functions = binary::has_jni_functions(file.exported_names()) || jdk::is_foreign_function_load(env) ||
                               caller_looks_up_symbols(env);
  jclass owner = jdk::library_owner(env);
  const LocalReference loader = owner == nullptr ? LocalReference() : jdk::loader_of(env, owner);
  if (loader) {
    identity.loader = GlobalReference(env, loader.get(), Strength::kWeak);
  }
  const std::set<std::string> classes = classes_served_by(file);
  for (const std::string& name : classes) {
    if (name.find('/') != std::string::npos) {
      identity.packages.insert(package_of(name));
    }
  }
  jclass requester = jdk::library_requester(env);
  const std::string requester_name = requester == nullptr ? "" : jdk::class_name(requester);
  identity.profile = profile_of_library([&](std::string_view name) { return file.exports(name); },
                                        [&](std::string_view text) { return file.contains_string(text); });
  if (const std::optional<ProfiledClass> known = profile_of_class(requester_name)) {
    if (identity.profile == nullptr || identity.profile->group != known->profile->group) {
      identity.profile = known->profile;
    }
    identity.is_loaded_by_profile = true;
    identity.half = known->half;
  } else if (identity.profile != nullptr) {
    const std::string file_name = std::filesystem::path(file.path()).filename();
    const std::string& group = identity.profile->group;
    const auto is_strict = [&](const std::string& name) { return configuration.place_for(name, nullptr).is_strict; };
    // Anyone's library may have a name that only starts like the profile's.
    identity.is_named_as_profile =
        file_name.starts_with("lib" + group) && (matched == group || (!is_strict(matched) && !is_strict(group)));
  } else {
    identity.half = half_of_unknown(env, loader.get(), classes, requester_name);
  }
  if (identity.has_jni_functions || identity.is_loaded_by_profile) {
    identity.halves = halves_of_library(env, loader.get(), classes, identity.is_named_as_profile);
  }
  return identity;
}

}  // namespace cheri_jni::agent
