#include "jvm/agent/gatekeeper.h"

#include <array>
#include <atomic>
#include <mutex>
#include <utility>

#include "jvm/agent/agent.h"
#include "jvm/agent/exceptions.h"
#include "jvm/agent/java_support.h"
#include "jvm/agent/jdk_features.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/log_budget.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

constexpr jint kFirstJdkWithoutSecurityManager = 24;

std::atomic<bool> security_manager_supported;
std::atomic<bool> policy_installed;

std::mutex gatekeeper_mutex;
jobject default_gatekeeper;  // Asks only the security manager.
jobject installed_gatekeeper;
[[clang::no_destroy]] LogBudget refusals;

bool jdk_has_security_manager() {
  jint version = 0;
  check(the_agent.jvmti->GetVersionNumber(&version), "GetVersionNumber");
  return (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR < kFirstJdkWithoutSecurityManager;
}

bool security_manager_is_possible() {
  return security_manager_supported && may_be_in_use(JdkFeature::kSecurityManager);
}

jobject current_gatekeeper(JNIEnv* env) {
  const std::lock_guard lock(gatekeeper_mutex);
  return env->NewLocalRef(installed_gatekeeper != nullptr ? installed_gatekeeper : default_gatekeeper);
}

void log_refusal(JNIEnv* env, const std::string& sandbox, const Request& request, jthrowable thrown) {
  constexpr std::array kWishes = {"the system call ",     "to read ",       "to write ",     "to read descriptor ",
                                  "to write descriptor ", "to connect to ", "to listen on ", "the use of "};
  const std::string refusal = text("sandbox \"", sandbox, "\" was refused ",
                                   kWishes.at(static_cast<std::size_t>(request.kind)), printable(request.target));
  const LogBudget::Verdict verdict = refusals.admit(sandbox, refusal);
  if (verdict == LogBudget::Verdict::kLog) {
    log_line(thrown == nullptr ? refusal + " by the application's SandboxPolicy."
                               : text(refusal, " by Java: ", describe_exception(env, thrown)));
  } else if (verdict == LogBudget::Verdict::kSayNoMore) {
    log_line(text("sandbox \"", sandbox, "\" was refused ", LogBudget::kMostLines,
                  " different things by Java. Further ones are not logged."));
  }
}

}  // namespace

void prepare_gatekeeper(JNIEnv* env) {
  if (!jdk_has_security_manager()) {
    return;
  }
  security_manager_supported = true;
  jclass type = load_api_class(env, "org.cherijni.Gatekeeper");
  jmethodID constructor = env->GetMethodID(type, "<init>", "(Lorg/cherijni/SandboxPolicy;)V");
  jobject gatekeeper = constructor == nullptr ? nullptr : env->NewObject(type, constructor, nullptr);
  if (env->ExceptionCheck()) {
    throw SetupError("cannot make the Gatekeeper of cheri-jni.jar");
  }
  const std::lock_guard lock(gatekeeper_mutex);
  default_gatekeeper = env->NewGlobalRef(gatekeeper);
}

void install_gatekeeper(JNIEnv* env, jobject gatekeeper) {
  jobject kept = env->NewGlobalRef(gatekeeper);
  if (kept == nullptr && gatekeeper != nullptr) {
    throw std::bad_alloc();
  }
  const std::lock_guard lock(gatekeeper_mutex);
  if (jobject old = std::exchange(installed_gatekeeper, kept)) {
    env->DeleteGlobalRef(old);
  }
  policy_installed = kept != nullptr;
}

bool gatekeeper_is_needed() { return policy_installed || security_manager_is_possible(); }

bool gatekeeper_permits(JNIEnv* env, const std::string& sandbox, const Request& request) {
  const LocalFrame frame(env);
  jobject gatekeeper = current_gatekeeper(env);
  if (gatekeeper == nullptr) {
    return !security_manager_is_possible();
  }
  jmethodID permits = env->GetMethodID(env->GetObjectClass(gatekeeper), "permits", "([BI[B)Z");
  jbyteArray name = to_bytes(env, sandbox);
  jbyteArray target = to_bytes(env, request.target);
  const bool permitted =
      target != nullptr &&
      env->CallBooleanMethod(gatekeeper, permits, name, static_cast<jint>(request.kind), target) != JNI_FALSE;
  jthrowable thrown = take_exception(env);
  if (!permitted || thrown != nullptr) {
    log_refusal(env, sandbox, request, thrown);
    return false;
  }
  return true;
}

}  // namespace cheri_jni::agent
