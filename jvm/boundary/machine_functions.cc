// The JavaVM interface, and JNI's functions on the JVM and its threads. The sandbox's own table fills in *penv.
#include "jvm/boundary/call.h"
#include "jvm/boundary/function_table.h"
#include "jvm/boundary/guest_input.h"
#include "jvm/boundary/jvm.h"

namespace cheri_jni::boundary {
namespace {

jint get_version(Call& /*call*/) { return jvm.jni_version; }

bool is_virtual(Call& call, Untrusted<jobject> thread) {
  return is_virtual_thread(call.jni(), call.unseal_or_null(thread).get());
}

// JVMTI's versions are above JNI's, and it could do anything.
jint get_env(Call& call, GuestPointer /*environment*/, jint version) {
  if (!call.is_attached()) {
    return JNI_EDETACHED;
  }
  void* unused = nullptr;
  return version < JNI_VERSION_1_1 || version > jvm.jni_version ? JNI_EVERSION : jvm.machine->GetEnv(&unused, version);
}

// The thread joins the main group, whichever it asks for.
jint attach_current_thread(Call& call, GuestPointer /*environment*/, GuestPointer arguments) {
  if (call.is_attached()) {
    return JNI_OK;
  }
  const GuestPointer name(
      arguments.is_null() ? 0 : read_value<Word>(call, advance(arguments, offsetof(JavaVMAttachArgs, name))));
  return call.attach(name.is_null() ? nullptr : read_name(call, name, "the thread's name").c_str());
}

jint detach_current_thread(Call& call) { return call.detach(); }

void destroy_java_vm(Call& /*call*/) { fail(Reason::kAccessDenied, "a sandbox may not end the JVM"); }

}  // namespace

void add_machine_functions(FunctionTable& table) {
  table.add<get_version>(CHERI_JNI_SLOT(GetVersion));
  table.add<is_virtual>(kIsVirtualThread);
#define CHERI_JNI_ADD(name, handler)                                                                      \
  table.add<handler>({offsetof(JNIInvokeInterface_, name) / sizeof(void*), #name, CHERI_JNI_VM_FUNCTION}) \
      .pending(WhenPending::kAllowed)                                                                     \
      .needs_attachment = false
  CHERI_JNI_ADD(GetEnv, get_env);
  CHERI_JNI_ADD(AttachCurrentThread, attach_current_thread);
  CHERI_JNI_ADD(AttachCurrentThreadAsDaemon, attach_current_thread);
  CHERI_JNI_ADD(DetachCurrentThread, detach_current_thread);
  CHERI_JNI_ADD(DestroyJavaVM, destroy_java_vm);
#undef CHERI_JNI_ADD
}

}  // namespace cheri_jni::boundary
