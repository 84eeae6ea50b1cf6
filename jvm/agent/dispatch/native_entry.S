// Where the JVM enters a sandboxed native method, whatever its signature.
#include "jvm/agent/dispatch/fast_path_layout.h"

        .section .rodata
        .globl  cheri_jni_stub_template
        .hidden cheri_jni_stub_template
        .balign 16
// Copied by stubs.cc, which puts two words 4096 bytes after each copy. r10 carries no argument in a C call.
cheri_jni_stub_template:
0:      movq    0b + 4096(%rip), %r10           // The context.
        jmpq    *0b + 4104(%rip)                // The target.
        .balign 16, 0xCC

// Gives this thread's ThreadCalls, which begins with its FastPath; or null.
.macro  load_fast_path register
        movq    cheri_jni_this_threads_calls@gottpoff(%rip), \register
        movq    %fs:(\register), \register
.endm

// rax: the FastPath. r10: the FastPathTarget. r11: the last handle, turned. Seals this argument if it is a reference and not null.
.macro  seal register, number
        testb   $(1 << \number), CHERI_JNI_TARGET_REFERENCES(%r10)
        jz      1f
        movq    \register, CHERI_JNI_FAST_PATH_REFERENCES + 8 * (\number - 1)(%rax)
        addq    CHERI_JNI_FAST_PATH_STRIDE(%rax), %r11
        testq   \register, \register
        cmovnzq %r11, \register
        rorq    $8, \register
1:
.endm

// rax: the FastPath. r10: the FastPathTarget. r11: the last handle, turned. The stack is as on entry.
// The function's signature has been checked, so it reads no register, and no part of one, that carries no argument.
.macro  enter_sandbox
        movq    %r11, CHERI_JNI_FAST_PATH_TURNED(%rax)
        movq    CHERI_JNI_FAST_PATH_ENVIRONMENT(%rax), %rdi
        movq    CHERI_JNI_TARGET_FUNCTION(%r10), %r10
        call    cheri_jni_enter_fast_path            // The result is in rax or xmm0.
        load_fast_path %rdi
.endm

        .text
        .globl  cheri_jni_native_entry
        .hidden cheri_jni_native_entry
        .type   cheri_jni_native_entry, @function
        .balign 64
// On entry r10 is the Binding, and all else is as the JVM set it up for the method's own C function. See fast_path.h.
cheri_jni_native_entry:
        .cfi_startproc
        load_fast_path %rax
        testq   %rax, %rax
        jz      .Lslow_path
        cmpq    $0, CHERI_JNI_FAST_PATH_ENTERED(%rax)        // Calls on the fast path do not nest.
        jne     .Lslow_path
        cmpq    %rdi, CHERI_JNI_FAST_PATH_ENV(%rax)          // The thread may have detached, and attached again.
        jne     .Lslow_path
        cmpq    CHERI_JNI_FAST_PATH_STACK_FLOOR(%rax), %rsp
        jb      .Lslow_path
        incq    CHERI_JNI_FAST_PATH_SERIAL(%rax)             // As Presence::enter, and before the version is read: whoever closes
        movq    CHERI_JNI_FAST_PATH_INSTANCE(%rax), %r11         // the instance either sees this call or is seen by it.
        movq    %r11, CHERI_JNI_FAST_PATH_ENTERED(%rax)
        movq    CHERI_JNI_TARGET_VERSION(%r10), %r11
        movq    (%r11), %r11
        cmpq    %r11, CHERI_JNI_FAST_PATH_VERSION(%rax)
        jne     .Lturn_back
        decq    CHERI_JNI_FAST_PATH_CALLS_LEFT(%rax)
        js      .Lturn_back

        movq    CHERI_JNI_FAST_PATH_COUNT(%rax), %r11
        incq    (%r11)
        movq    CHERI_JNI_TARGET_METHOD(%r10), %r11
        movq    %r11, CHERI_JNI_FAST_PATH_METHOD(%rax)
        movq    %rsi, CHERI_JNI_FAST_PATH_REFERENCES(%rax)   // The receiver, which is never null.
        movq    CHERI_JNI_FAST_PATH_TURNED(%rax), %r11
        addq    CHERI_JNI_FAST_PATH_STRIDE(%rax), %r11
        movq    %r11, %rsi
        rorq    $8, %rsi
        cmpb    $0, CHERI_JNI_TARGET_REFERENCES(%r10)
        jne     .Lseal_parameters
.Lsealed:
        enter_sandbox
        testq   %rdx, %rdx
        jnz     .Lfinish
        movq    $0, CHERI_JNI_FAST_PATH_ENTERED(%rdi)
        ret

.Lseal_parameters:
        seal    %rdx, 2
        seal    %rcx, 3
        seal    %r8, 4
        seal    %r9, 5
        testb   $1, CHERI_JNI_TARGET_REFERENCES(%r10)    // Whether the result is a reference.
        jz      .Lsealed
        enter_sandbox
.Lfinish:                                               // rdi: the ThreadCalls. rax and xmm0: an abi::Result.
        movq    %rax, %rsi
        jmp     cheri_jni_finish_fast_call              // Never throws, and returns to the JVM.

.Lturn_back:                                            // No argument has been changed.
        movq    $0, CHERI_JNI_FAST_PATH_ENTERED(%rax)
.Lslow_path:
        pushq   %rbp                            // rsp is now aligned to 16 bytes.
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        movq    %rsp, %rbp
        .cfi_def_cfa_register %rbp
        subq    $128, %rsp                      // An abi::Arguments; binding.cc asserts its layout.
        movq    %rdi, 0(%rsp)                   // `integers`. Registers that carry nothing are saved too.
        movq    %rsi, 8(%rsp)
        movq    %rdx, 16(%rsp)
        movq    %rcx, 24(%rsp)
        movq    %r8, 32(%rsp)
        movq    %r9, 40(%rsp)
        movsd   %xmm0, 48(%rsp)                 // `floats`
        movsd   %xmm1, 56(%rsp)
        movsd   %xmm2, 64(%rsp)
        movsd   %xmm3, 72(%rsp)
        movsd   %xmm4, 80(%rsp)
        movsd   %xmm5, 88(%rsp)
        movsd   %xmm6, 96(%rsp)
        movsd   %xmm7, 104(%rsp)
        leaq    16(%rbp), %rax                  // `stack`: above the saved rbp and the return address.
        movq    %rax, 112(%rsp)
        movq    %r10, %rdi
        movq    %rsp, %rsi
        call    cheri_jni_dispatch              // Never throws. Its abi::Result is in rax and xmm0, as the JVM expects.
        leave
        .cfi_def_cfa %rsp, 8
        ret
        .cfi_endproc
        .size   cheri_jni_native_entry, . - cheri_jni_native_entry

        .section .note.GNU-stack, "", @progbits
