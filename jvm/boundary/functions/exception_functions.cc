// JNI's functions on exceptions.
#include "jvm/boundary/call/call.h"
#include "jvm/boundary/checks/guest_input.h"
#include "jvm/boundary/functions/function_table.h"
#include "jvm/boundary/functions/member_lookup.h"

namespace cheri_jni::boundary {
namespace {

jint throw_object(Call& call, Untrusted<jobject> handle) {
  const Object object = call.unseal(handle);
  return call.java()->Throw(object.as_throwable());
}

jint throw_new(Call& call, Untrusted<jobject> class_handle, GuestPointer message_pointer) {
  const Object class_object = call.unseal(class_handle);
  const JavaClass& type = class_object.denoted_class();
  if (!type.extends("java.lang.Throwable")) {
    fail(Reason::kTypeMismatch, type.name(), " is not a Throwable");
  }
  const bool has_message = !message_pointer.is_null();
  const std::string message = has_message ? read_text(call, message_pointer, "the message") : "";
  const std::string descriptor = has_message ? "(Ljava/lang/String;)V" : "()V";
  JNIEnv* env = call.java();
  if (type.find_declared(env, kConstructorName, descriptor) == nullptr) {
    throw_java(env, "java/lang/NoSuchMethodError",
               text(type.name(), ": method 'void <init>(", has_message ? "java.lang.String" : "", ")' not found"));
  }
  const Method found(look_up(call, class_object, std::string(kConstructorName), descriptor, false));
  const Permitted<Method> constructor = call.access().permit_throwing(env, found);
  if (type.is(kAbstract)) {
    fail(Reason::kTypeMismatch, type.name(), " cannot be instantiated");  // HotSpot would make one all the same.
  }

  const LocalReference argument(env, has_message ? env->NewStringUTF(message.c_str()) : nullptr);
  check_exception(env);
  const LocalReference thrown(env, env->NewObject(class_object.as_class(), jvm_id(constructor), argument.get()));
  check_exception(env);
  return env->Throw(static_cast<jthrowable>(thrown.get()));
}

bool exception_check(Call& call) {
  call.track(&UseTracker::check_for_exception);
  return call.attachment.has_exception();
}

Word exception_occurred(Call& call) { return exception_check(call) ? call.seal(call.jni()->ExceptionOccurred()) : 0; }

void exception_describe(Call& call) {
  if (exception_check(call)) {
    call.java()->ExceptionDescribe();
  }
}

void exception_clear(Call& call) {
  if (exception_check(call)) {
    call.jni()->ExceptionClear();
  }
}

void fatal_error(Call& call, GuestPointer message) {
  constexpr std::size_t kLongestMessage = 1 << 16;
  const std::optional<std::string> bytes = message.is_null() ? "" : call.guest().read_string(message, kLongestMessage);
  fail(Reason::kAbort, printable(bytes.value_or("(a very long message)")));
}

}  // namespace

void add_exception_functions(FunctionTable& table) {
  table.add<throw_object>(CHERI_JNI_SLOT(Throw)).gives_status();
  table.add<throw_new>(CHERI_JNI_SLOT(ThrowNew));  // HotSpot gives JNI_OK even if making it fails.
  table.add<exception_check>(CHERI_JNI_SLOT(ExceptionCheck)).pending(WhenPending::kAllowed);
  table.add<exception_occurred>(CHERI_JNI_SLOT(ExceptionOccurred)).pending(WhenPending::kAllowed);
  table.add<exception_describe>(CHERI_JNI_SLOT(ExceptionDescribe)).pending(WhenPending::kAllowed);
  table.add<exception_clear>(CHERI_JNI_SLOT(ExceptionClear)).pending(WhenPending::kAllowed);
  table.add<fatal_error>(CHERI_JNI_SLOT(FatalError)).pending(WhenPending::kAllowed);
}

}  // namespace cheri_jni::boundary
