#include "jvm/agent/reporting/exceptions.h"

#include <vector>

#include "jvm/agent/reporting/java_calls.h"
#include "jvm/agent/reporting/monitoring.h"
#include "jvm/boundary/boundary.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

constexpr const char* kConstructor = "([BI[ILjava/lang/Throwable;)V";
constexpr std::size_t kMostNativeFrames = 256;

jclass default_exception_class;

// The class that the calling code would catch: a module or a child-first class loader may have its own copy of the API.
jclass exception_class(JNIEnv* env) {
  jclass own = env->FindClass("org/cherijni/SandboxException");
  return take_exception(env) == nullptr && own != nullptr ? own : default_exception_class;
}

// If Java cannot make the exception, the error that says why is pending instead.
template <typename... Arguments>
void throw_new(JNIEnv* env, jclass type, const char* constructor, Arguments... arguments) {
  jmethodID method = env->ExceptionCheck() ? nullptr : env->GetMethodID(type, "<init>", constructor);
  jobject exception = method == nullptr ? nullptr : env->NewObject(type, method, arguments...);
  if (!env->ExceptionCheck()) {
    env->Throw(static_cast<jthrowable>(exception));
  }
}

}  // namespace

void prepare_exceptions(JNIEnv* env) {
  default_exception_class = find_api_class(env, "org.cherijni.SandboxException");
  // This initialises it, which a thread that is out of stack could not.
  env->GetMethodID(default_exception_class, "<init>", kConstructor);
}

void throw_to_java(JNIEnv* env, const std::string& sandbox, const Fault& fault) noexcept {
  boundary::exit_orphaned_monitors(env);
  post_fault(sandbox, fault);
  // One piece to a line, as SandboxException reads them. `printable` escapes line ends.
  std::string pieces = text(printable(sandbox), '\n', printable(fault.what()));
  std::vector<jint> lines;
  for (const NativeFrame& frame : fault.frames()) {
    if (lines.size() < kMostNativeFrames) {
      pieces += text('\n', printable(frame.function), '\n', printable(frame.file));
      lines.push_back(frame.line == 0 || frame.line > INT32_MAX ? -1 : static_cast<jint>(frame.line));
    }
  }
  const LocalFrame frame(env);
  jthrowable cause = take_exception(env);
  jclass type = exception_class(env);
  jbyteArray bytes = to_bytes(env, pieces);
  const auto count = static_cast<jsize>(lines.size());
  jintArray numbers = bytes == nullptr ? nullptr : env->NewIntArray(count);
  if (numbers != nullptr) {
    env->SetIntArrayRegion(numbers, 0, count, lines.data());
    throw_new(env, type, kConstructor, bytes, static_cast<jint>(fault.reason()), numbers, cause);
  }
}

void throw_to_java(JNIEnv* env, const char* type, const std::string& message) noexcept {
  const LocalFrame frame(env);
  env->ExceptionClear();
  if (jclass found = env->FindClass(type)) {
    throw_new(env, found, "(Ljava/lang/String;)V", to_string(env, message));
  }
}

}  // namespace cheri_jni::agent
