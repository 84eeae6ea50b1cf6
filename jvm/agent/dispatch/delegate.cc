#include "jvm/agent/dispatch/delegate.h"

#include "jvm/agent/dispatch/application_policy.h"
#include "jvm/agent/dispatch/binding.h"
#include "jvm/agent/half/halves.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

class SandboxDelegate final : public boundary::Delegate {
 public:
  explicit SandboxDelegate(Sandbox& sandbox) : sandbox_(sandbox) {}

  void register_native(JNIEnv* env, boundary::JniContext& context, jmethodID method,
                       std::optional<EntryPoint> function) override {
    if (const Binding* binding = own_binding(env, method)) {
      attach_half_of(env, method, sandbox_);
      binding->method().set_function(*SandboxInstance::of(sandbox_, context), function);
      sandbox_.close_fast_paths();
      binding->install(env);
    }
  }

  bool has_unchecked_addresses(JNIEnv* env, jclass type) override {
    return uses_addresses_unchecked(env, type, sandbox_);
  }

  void unregister_natives(JNIEnv* /*env*/, boundary::JniContext& context, jclass declaring) override {
    const std::shared_ptr<SandboxInstance> instance = SandboxInstance::of(sandbox_, context);
    for (jmethodID method : jdk::methods_of(declaring)) {
      if (const Binding* binding = Binding::find(method); binding != nullptr && &binding->sandbox() == &sandbox_) {
        binding->method().set_function(*instance, std::nullopt);
      }
    }
    sandbox_.close_fast_paths();
  }

  bool wants_requests(JNIEnv* /*env*/) override { return application_may_refuse() || is_repeating_work(); }

  bool permits(JNIEnv* env, const Request& request) override {
    return permit_repetition(request) &&
           (!application_may_refuse() ||
            sandbox_.authority.observe(request, application_permits(env, sandbox_.name, request)));
  }

 private:
  // Null if the method is to be passed over. Throws Fault if it is another sandbox's.
  const Binding* own_binding(JNIEnv* env, jmethodID method) {
    const bool is_library = sandbox_.origin == Sandbox::Origin::kLibrary;
    const Binding* binding = Binding::find(method);
    if (binding == nullptr || (!binding->is_annotated() && !binding->sandbox().code.is_loaded())) {
      // The table of a library that annotations name may list methods that have none. They are not its to bind.
      return is_library ? &Binding::for_library(env, method, sandbox_) : nullptr;
    }
    if (is_library && binding->is_annotated() && binding->sandbox().name == sandbox_.name) {
      return nullptr;  // System.load was left beside @Sandbox. The annotated copy of the library registers it.
    }
    if (&binding->sandbox() != &sandbox_) {
      throw Fault(Reason::kAccessDenied, text("RegisterNatives: ", binding->method().full_name(),
                                              " belongs to sandbox \"", binding->sandbox().name, '"'));
    }
    return binding;
  }

  Sandbox& sandbox_;
};

}  // namespace

std::unique_ptr<boundary::Delegate> make_delegate(Sandbox& sandbox) {
  return std::make_unique<SandboxDelegate>(sandbox);
}

}  // namespace cheri_jni::agent
