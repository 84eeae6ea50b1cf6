#include "jvm/boundary/call/state.h"

namespace cheri_jni::boundary {
namespace {

Symbols find_symbols(Instance& instance) {
  const std::optional<Word> environment = instance.find_data("cheri_jni_environment");
  const std::optional<Word> machine = instance.find_data("cheri_jni_virtual_machine");
  if (!environment || !machine) {
    fail(Reason::kUnavailable, "the sandbox class was linked without the JNI tables");
  }
  return {*environment, *machine, instance.find_function("JNI_OnLoad", "ill")};
}

}  // namespace

Symbols LibraryState::symbols_of(Instance& instance) {
  if (!code_.has_stable_symbols()) {
    return find_symbols(instance);
  }
  has_stable_symbols_.run([&] { stable_symbols_ = find_symbols(instance); });
  return stable_symbols_;
}

// What JNI_OnLoad looks up is of use only to the loader that it looked in, so that should be the caller's.
void ContextState::note_starter(JNIEnv* env) {
  jmethodID method = nullptr;
  jlocation location = 0;
  jclass declaring = nullptr;
  starter_ = {};
  if (jvm.jvmti->GetFrameLocation(nullptr, 0, &method, &location) == JVMTI_ERROR_NONE) {
    check_jvmti(jvm.jvmti->GetMethodDeclaringClass(method, &declaring));
    const LocalReference caller(env, declaring);
    if (library.access.is_owner_class(JavaClass::of(env, declaring))) {
      starter_ = GlobalReference(env, declaring, Strength::kWeak);
    }
  }
}

LocalReference ContextState::starter(JNIEnv* env) {
  LocalReference noted(env, starter_ ? env->NewLocalRef(starter_.get()) : nullptr);
  return noted ? std::move(noted) : library.access.first_owner_class(env);
}

}  // namespace cheri_jni::boundary
