// The JavaVM interface, and JNI's functions on the JVM and its threads. The sandbox's own table fills in *penv.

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
jint get_env(Call& call, GuestPointer /*environment*/, GuestInteger<jint> version) {
  if (!call.attachment.is_attached()) {
    return JNI_EDETACHED;
  }
  if (version.between(JVMTI_VERSION_INTERFACE_JVMTI, jint{JVMTI_VERSION_INTERFACE_JVMTI} | JVMTI_VERSION_MASK_MAJOR)) {
    call.log().explain("asked GetEnv for JVMTI, and got JNI_EVERSION. No policy allows that.");
  }
  const std::optional<jint> of_jni = version.between(JNI_VERSION_1_1, jdk::jni_version);
  void* unused = nullptr;
  return of_jni ? jvm.machine->GetEnv(&unused, *of_jni) : JNI_EVERSION;
}

// The JVM would pass any object at all to Thread's constructor.
GlobalReference unseal_thread_group(Call& call, Untrusted<jobject> handle) {
  const Object group = call.unseal_or_null(handle);
  return group ? GlobalReference(call.jni(), group.as_instance_of("java.lang.ThreadGroup"), Strength::kStrong)
               : GlobalReference();
}

template <Attachment::Kind kind>
jint attach_current_thread(Call& call, GuestPointer /*environment*/, GuestPointer arguments) {
  if (call.attachment.is_attached()) {
    return JNI_OK;
  }
  const bool has_arguments = !arguments.is_null() && jdk::reads_attach_arguments(read_value<jint>(call, arguments));
  const auto word_at = [&](std::size_t offset) {
    return has_arguments ? read_value<Word>(call, advance(arguments, offset)) : 0;
  };
  const GuestPointer name_pointer(word_at(offsetof(JavaVMAttachArgs, name)));
  const Untrusted<jobject> group_handle(word_at(offsetof(JavaVMAttachArgs, group)));
  const std::string name =
      name_pointer.is_null() ? "" : repair_modified_utf8(read_name(call, name_pointer, "the thread's name"));
  if (!group_handle.is_null() && !call.attachment.attach_for_host()) {
    return JNI_ERR;
  }
  const GlobalReference group = unseal_thread_group(call, group_handle);
  const bool is_attached = call.attachment.attach(name_pointer.is_null() ? nullptr : name.c_str(), group.get(), kind,
                                                  call.context().non_daemon_threads);
  return is_attached ? JNI_OK : JNI_ERR;
}

jint detach_current_thread(Call& call) {
  if (!call.attachment.is_sandbox_thread()) {
    return JNI_ERR;
  }
  call.detach();
  return JNI_OK;
}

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
  CHERI_JNI_ADD(AttachCurrentThread, attach_current_thread<Attachment::Kind::kNonDaemon>);
  CHERI_JNI_ADD(AttachCurrentThreadAsDaemon, attach_current_thread<Attachment::Kind::kDaemon>);
  CHERI_JNI_ADD(DetachCurrentThread, detach_current_thread);
  CHERI_JNI_ADD(DestroyJavaVM, destroy_java_vm);
#undef CHERI_JNI_ADD
}

}  // namespace cheri_jni::boundary
