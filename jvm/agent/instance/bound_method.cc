#include "jvm/agent/instance/bound_method.h"

#include <algorithm>

#include "jvm/agent/instance/jni_names.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

// A copy that was shaded into another package has the same names after that package's.
Role role_of(const std::string& class_name, const std::string& method) {
  const std::optional<ProfiledClass> known = profile_of_class(class_name);
  if (!known) {
    return {};
  }
  std::string name = text('.', class_name, '.', method);
  std::ranges::replace(name, '/', '.');
  const auto names_it = [&](const std::string& entry) {
    return name.ends_with('.' + entry.substr(0, entry.find(':')));
  };
  Role role{.profile = known->profile, .is_finalizer = std::ranges::any_of(known->profile->finalizers, names_it)};
  if (const auto entry = std::ranges::find_if(role.profile->initializers, names_it);
      entry != role.profile->initializers.end()) {
    role.is_initializer = true;
    role.size_parameter = entry->find(':') == std::string::npos ? 0 : std::stoul(entry->substr(entry->find(':') + 1));
  }
  return role;
}

}  // namespace

BoundMethod::BoundMethod(JNIEnv* env, jmethodID id, SandboxBase& sandbox, std::string library, const Role& role)
    : index_(sandbox.method_count++),
      declaration_(boundary::NativeMethod::describe(env, id)),
      id_(id),
      library_(std::move(library)),
      class_name_(jdk::declaring_class_name(env, id)),
      name_(jdk::name_of(id)),
      role_(role.runtime_function != nullptr ? role : role_of(class_name_, name_.name)) {}

std::string BoundMethod::full_name() const {
  std::string name = role_.runtime_function != nullptr ? name_.name : text(class_name_, '.', name_.name);
  std::ranges::replace(name, '/', '.');
  return printable(name);
}

EntryPoint BoundMethod::look_up(SandboxInstance& instance) {
  const JniNames names = role_.runtime_function != nullptr ? JniNames{role_.runtime_function, role_.runtime_function}
                                                           : jni_names(class_name_, name_.name, name_.descriptor);
  if (!library_.empty()) {
    instance.load(current_environment(), library_);  // After a restart, an earlier library's JNI_OnLoad may be calling.
  }
  for (const std::string& name : {names.plain, names.overloaded}) {
    const std::string symbol = library_.empty() ? name : text(library_, '/', name);
    if (const std::optional<EntryPoint> function = instance.engine().find_function(symbol, declaration_->signature())) {
      instance.sandbox_class().has_stable_symbols() ? exported_.store(function) : set_function(instance, function);
      return *function;
    }
  }
  throw SetupError(
      text("has no function for ", full_name(), ". It would be ", names.plain, " or ", names.overloaded, '.'));
}

}  // namespace cheri_jni::agent
