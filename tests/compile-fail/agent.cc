#include "jvm/agent/instance/sandbox_instance.h"

namespace cheri_jni::agent {

void start_without_counting(JNIEnv* env, SandboxInstance& instance) {
  instance.start(env);                              // expected-error {{too few arguments}}
  instance.start(env, InstanceLimit::Admission());  // expected-error {{private constructor}}
  if (std::optional<InstanceLimit::Admission> admission = instance.sandbox().instance_limit.admit()) {
    instance.start(env, *admission);  // expected-error {{deleted copy constructor}}
    instance.start(env, *std::move(admission));
  }
}

}  // namespace cheri_jni::agent
