// The JavaVM interface, and JNI's functions on the JVM and its threads. The sandbox's own table fills in *penv.
#include <algorithm>

#include "jvm/boundary/call/call.h"
#include "jvm/boundary/checks/guest_input.h"
#include "jvm/boundary/functions/function_table.h"
#include "jvm/jdk/modified_utf8.h"

namespace cheri_jni::boundary {
namespace {

jint get_version(Call& /*call*/) { return jdk::jni_version; }

bool is_virtual(Call& call, Untrusted<jobject> thread) {
  return jdk::is_virtual_thread(call.jni(), call.unseal_or_null(thread).get());
}

// JVMTI could do anything.
jint get_env(Call& call, GuestPointer /*environment*/, jint version) {
  if (!call.is_attached()) {
    return JNI_EDETACHED;
  }
  if ((version & JVMTI_VERSION_MASK_INTERFACE_TYPE) == JVMTI_VERSION_INTERFACE_JVMTI) {
    call.library().explain("asked GetEnv for JVMTI, and got JNI_EVERSION. No policy allows that.");
  }
  void* unused = nullptr;
  return version < JNI_VERSION_1_1 || version > jdk::jni_version ? JNI_EVERSION : jvm.machine->GetEnv(&unused, version);
}

template <Attachment attachment>
jint attach_current_thread(Call& call, GuestPointer /*environment*/, GuestPointer arguments) {
  if (call.is_attached()) {
    return JNI_OK;
  }
  const bool has_arguments = !arguments.is_null() && jdk::reads_attach_arguments(read_value<jint>(call, arguments));
  const auto word_at = [&](std::size_t offset) {
    return has_arguments ? read_value<Word>(call, advance(arguments, offset)) : 0;
  };
  const GuestPointer name(word_at(offsetof(JavaVMAttachArgs, name)));
  const Untrusted<jobject> group(word_at(offsetof(JavaVMAttachArgs, group)));
  return call.attach(
      name.is_null() ? nullptr : repair_modified_utf8(read_name(call, name, "the thread's name")).c_str(), group,
      attachment);
}

jint detach_current_thread(Call& call) { return call.detach(); }

void destroy_java_vm(Call& /*call*/) { fail(Reason::kAccessDenied, "a sandbox may not end the JVM"); }

}  // namespace

void add_machine_functions(FunctionTable& table) {
  table.add<get_version>(CHERI_JNI_SLOT(GetVersion));
  table.add<is_virtual>({jdk::kIsVirtualThreadIndex, "IsVirtualThread"});
#define CHERI_JNI_ADD(name, handler)                                                                      \
  table.add<handler>({offsetof(JNIInvokeInterface_, name) / sizeof(void*), #name, CHERI_JNI_VM_FUNCTION}) \
      .pending(WhenPending::kAllowed)                                                                     \
      .needs_attachment = false
  CHERI_JNI_ADD(GetEnv, get_env);
  CHERI_JNI_ADD(AttachCurrentThread, attach_current_thread<Attachment::kNonDaemon>);
  CHERI_JNI_ADD(AttachCurrentThreadAsDaemon, attach_current_thread<Attachment::kDaemon>);
  CHERI_JNI_ADD(DetachCurrentThread, detach_current_thread);
  CHERI_JNI_ADD(DestroyJavaVM, destroy_java_vm);
#undef CHERI_JNI_ADD
}

}  // namespace cheri_jni::boundary
