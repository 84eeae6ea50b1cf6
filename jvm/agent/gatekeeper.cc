#include "jvm/agent/gatekeeper.h"

#include <array>
#include <atomic>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "jvm/agent/agent.h"
#include "jvm/agent/java_support.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

constexpr std::size_t kMostRefusalsLogged = 256;
constexpr jint kFirstJdkWithoutSecurityManager = 24;

std::atomic<bool> watching_for_security_manager;
std::atomic<bool> security_manager_possible;
std::atomic<bool> policy_installed;

std::mutex gatekeeper_mutex;
jobject default_gatekeeper;  // Asks only the security manager.
jobject installed_gatekeeper;
[[clang::no_destroy]] std::unordered_set<std::string> refusals_logged;

bool jdk_has_security_manager() {
  jint version = 0;
  check(the_agent.jvmti->GetVersionNumber(&version), "GetVersionNumber");
  return (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR < kFirstJdkWithoutSecurityManager;
}

// FindClass would initialise the class, and so prepare it.
bool security_manager_is_prepared(JNIEnv* env) {
  jint count = 0;
  jclass* classes = nullptr;
  env->PushLocalFrame(4096);
  check(the_agent.jvmti->GetClassLoaderClasses(nullptr, &count, &classes), "GetClassLoaderClasses");
  bool prepared = false;
  for (jint index = 0; index < count; ++index) {
    jint status = 0;
    the_agent.jvmti->GetClassStatus(classes[index], &status);
    prepared = prepared || ((status & JVMTI_CLASS_STATUS_PREPARED) != 0 &&
                            class_name(classes[index]) == "java/lang/SecurityManager");
  }
  the_agent.jvmti->Deallocate(reinterpret_cast<unsigned char*>(classes));
  env->PopLocalFrame(nullptr);
  return prepared;
}

jobject current_gatekeeper(JNIEnv* env) {
  const std::lock_guard lock(gatekeeper_mutex);
  return env->NewLocalRef(installed_gatekeeper != nullptr ? installed_gatekeeper : default_gatekeeper);
}

std::string describe_exception(JNIEnv* env, jthrowable thrown) {
  jmethodID to_string = env->GetMethodID(env->GetObjectClass(thrown), "toString", "()Ljava/lang/String;");
  auto* string = static_cast<jstring>(env->CallObjectMethod(thrown, to_string));
  const char* characters =
      env->ExceptionCheck() || string == nullptr ? nullptr : env->GetStringUTFChars(string, nullptr);
  env->ExceptionClear();
  if (characters == nullptr) {
    return "an exception";
  }
  std::string description = printable(characters);
  env->ReleaseStringUTFChars(string, characters);
  return description;
}

void log_refusal(JNIEnv* env, const std::string& sandbox, const Request& request, jthrowable thrown) {
  constexpr std::array kWishes = {"the system call ",     "to read ",       "to write ",     "to read descriptor ",
                                  "to write descriptor ", "to connect to ", "to listen on ", "the use of "};
  const std::string refusal = text("sandbox \"", sandbox, "\" was refused ",
                                   kWishes.at(static_cast<std::size_t>(request.kind)), printable(request.target));
  {
    const std::lock_guard lock(gatekeeper_mutex);
    if (refusals_logged.size() == kMostRefusalsLogged || !refusals_logged.insert(refusal).second) {
      return;
    }
  }
  log_line(thrown == nullptr ? refusal + " by the application's SandboxPolicy."
                             : text(refusal, " by Java: ", describe_exception(env, thrown)));
}

}  // namespace

void prepare_gatekeeper(JNIEnv* env) {
  if (!jdk_has_security_manager()) {
    return;
  }
  watching_for_security_manager = true;
  if (security_manager_is_prepared(env)) {
    security_manager_possible = true;
  }
  jclass type = env->FindClass("org/cherijni/Gatekeeper");
  jmethodID constructor =
      type == nullptr ? nullptr : env->GetMethodID(type, "<init>", "(Lorg/cherijni/SandboxPolicy;)V");
  jobject gatekeeper = constructor == nullptr ? nullptr : env->NewObject(type, constructor, nullptr);
  if (env->ExceptionCheck()) {
    throw SetupError("cannot load Gatekeeper from cheri-jni.jar");
  }
  const std::lock_guard lock(gatekeeper_mutex);
  default_gatekeeper = env->NewGlobalRef(gatekeeper);
}

void notice_security_manager(jclass prepared) {
  if (watching_for_security_manager && !security_manager_possible &&
      class_name(prepared) == "java/lang/SecurityManager") {
    security_manager_possible = true;
  }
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

bool gatekeeper_is_needed() { return policy_installed || security_manager_possible; }

bool gatekeeper_permits(JNIEnv* env, const std::string& sandbox, const Request& request) {
  const LocalFrame frame(env);
  jobject gatekeeper = current_gatekeeper(env);
  if (gatekeeper == nullptr) {
    return !security_manager_possible;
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
