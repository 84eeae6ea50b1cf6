// Where the JVM enters a native method of one of the JDK's own libraries, whatever its signature.
#include "libcheri-jni/arch/x86_64/macros.S"

// r10: the stub's context. All else: as the JVM set it up for the method's own C function.
function cheri_jni_jdk_entry
  push %rbp                               // rsp is now aligned for a call.
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  push_arguments
  lea 16(%rbp), %rax                      // The JVM's stack arguments, above the saved rbp and the return address.
  mov %rax, ARGUMENTS_STACK(%rsp)
  mov %r10, %rdi
  mov %rsp, %rsi
  call cheri_jni_dispatch_jdk             // Never throws. Its abi::Result is in rax and xmm0, as the JVM expects.
  leave
  .cfi_def_cfa_offset 8
  ret
end cheri_jni_jdk_entry
