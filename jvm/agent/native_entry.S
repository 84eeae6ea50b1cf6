// Where the JVM enters a sandboxed native method, whatever its signature.

        .section .rodata
        .globl  cheri_jni_stub_template
        .hidden cheri_jni_stub_template
        .balign 16
// Copied by stubs.cc, which puts two words 4096 bytes after each copy. r10 carries no argument in a C call.
cheri_jni_stub_template:
0:      movq    0b + 4096(%rip), %r10           // The context.
        jmpq    *0b + 4104(%rip)                // The target.
        .balign 16, 0xCC

        .text
        .globl  cheri_jni_native_entry
        .hidden cheri_jni_native_entry
        .type   cheri_jni_native_entry, @function
        .balign 16
// On entry r10 is the Binding, and all else is as the JVM set it up for the method's own C function.
cheri_jni_native_entry:
        .cfi_startproc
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
