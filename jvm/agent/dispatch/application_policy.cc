#include "jvm/agent/dispatch/application_policy.h"

#include <array>
#include <atomic>
#include <mutex>
#include <utility>

#include "jvm/agent/reporting/java_calls.h"
#include "jvm/jdk/features.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/log_budget.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

std::atomic<bool> security_manager_supported;
std::atomic<bool> policy_installed;

std::mutex checker_mutex;
jobject default_checker;  // Asks only the security manager.
[[clang::no_destroy]] GlobalReference installed_checker;
[[clang::no_destroy]] LogBudget refusals;

bool security_manager_is_possible() {
  return security_manager_supported && jdk::may_be_in_use(jdk::Feature::kSecurityManager);
}

jobject current_checker(JNIEnv* env) {
  const std::lock_guard lock(checker_mutex);
  return env->NewLocalRef(installed_checker ? installed_checker.get() : default_checker);
}

void log_refusal(JNIEnv* env, const std::string& sandbox, const Request& request, jthrowable thrown) {
  constexpr std::array kRequested = {"the system call ",     "to read ",       "to write ",     "to read descriptor ",
                                     "to write descriptor ", "to connect to ", "to listen on ", "the use of "};
  const std::string refusal = text("sandbox \"", sandbox, "\" was refused ",
                                   kRequested.at(static_cast<std::size_t>(request.kind)), printable(request.target));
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

void prepare_application_policy(JNIEnv* env) {
  if (!jdk::supports_security_manager()) {
    return;
  }
  security_manager_supported = true;
  jclass type = find_api_class(env, "org.cherijni.RequestChecker");
  jmethodID constructor = env->GetMethodID(type, "<init>", "(Lorg/cherijni/SandboxPolicy;)V");
  jobject checker = constructor == nullptr ? nullptr : env->NewObject(type, constructor, nullptr);
  if (env->ExceptionCheck()) {
    throw SetupError("cannot make the RequestChecker of cheri-jni.jar");
  }
  const std::lock_guard lock(checker_mutex);
  default_checker = env->NewGlobalRef(checker);
}

void install_request_checker(JNIEnv* env, jobject checker) {
  GlobalReference kept = checker == nullptr ? GlobalReference() : GlobalReference(env, checker, Strength::kStrong);
  const std::lock_guard lock(checker_mutex);
  installed_checker = std::move(kept);
  policy_installed = checker != nullptr;
}

bool application_may_refuse() { return policy_installed || security_manager_is_possible(); }

bool application_permits(JNIEnv* env, const std::string& sandbox, const Request& request) {
  const LocalFrame frame(env);
  jobject checker = current_checker(env);
  if (checker == nullptr) {
    return !security_manager_is_possible();
  }
  jmethodID permits = env->GetMethodID(env->GetObjectClass(checker), "permits", "([BI[B)Z");
  jbyteArray name = to_bytes(env, sandbox);
  jbyteArray target = to_bytes(env, request.target);
  const bool permitted =
      target != nullptr &&
      env->CallBooleanMethod(checker, permits, name, static_cast<jint>(request.kind), target) != JNI_FALSE;
  jthrowable thrown = take_exception(env);
  if (!permitted || thrown != nullptr) {
    log_refusal(env, sandbox, request, thrown);
    return false;
  }
  return true;
}

}  // namespace cheri_jni::agent
