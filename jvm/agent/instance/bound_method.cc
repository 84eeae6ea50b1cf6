#include "jvm/agent/instance/bound_method.h"

#include <algorithm>

#include "jvm/agent/instance/jni_names.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {

BoundMethod::BoundMethod(JNIEnv* env, jmethodID id, SandboxBase& sandbox, std::string library)
    : index_(sandbox.method_count++),
      declaration_(boundary::NativeMethod::describe(env, id)),
      id_(id),
      library_(std::move(library)),
      class_name_(jdk::declaring_class_name(env, id)),
      name_(jdk::name_of(id)) {}

std::string BoundMethod::full_name() const {
  std::string name = text(class_name_, '.', name_.name);
  std::ranges::replace(name, '/', '.');
  return printable(name);
}

EntryPoint BoundMethod::look_up(SandboxInstance& instance) {
  const JniNames names = jni_names(class_name_, name_.name, name_.descriptor);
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
