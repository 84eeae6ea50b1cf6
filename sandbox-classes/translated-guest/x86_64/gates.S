// All of this is declared in gates.h, but for the host call of sandbox-classes/jni.
#include "libcheri-jni/abi/translated_shortcuts.h"

        .intel_syntax noprefix
        .text

.macro LABEL name
        .globl \name
        .hidden \name
\name:
.endm

.macro LOAD_SYSCALL                     // rdi: number; rsi: six arguments
        mov rax, rdi
        mov rdi, [rsi]
        mov rdx, [rsi + 16]
        mov r10, [rsi + 24]
        mov r8, [rsi + 32]
        mov r9, [rsi + 40]
        mov rsi, [rsi + 8]
.endm

        // Whether the host has said, with its last answer, that no exception is pending. None is when a call starts.
        .section .tbss, "awT", @nobits
is_settled:
        .zero 1
        .text

        .globl __cheri_jni_host_call
        .type __cheri_jni_host_call, @function
__cheri_jni_host_call:
        .cfi_startproc
        cmp rdi, CHERI_JNI_EXCEPTION_CHECK
        je 2f
        cmp rdi, CHERI_JNI_EXCEPTION_OCCURRED
        je 2f
1:      int 0x7f
        mov fs:is_settled@tpoff, dl
        ret
2:      cmp byte ptr fs:is_settled@tpoff, 0
        je 1b
        xor eax, eax
        ret
        .cfi_endproc
        .size __cheri_jni_host_call, . - __cheri_jni_host_call

LABEL host_call
        .cfi_startproc
        int 0x7f
        ret
        .cfi_endproc

LABEL untrapped_begin
LABEL host_syscall
        .cfi_startproc
        LOAD_SYSCALL
        syscall
        ret
        .cfi_endproc

LABEL interruptible_syscall             // rdx: the flag
        .cfi_startproc
        mov r11, rdx
        LOAD_SYSCALL
LABEL interruptible_begin
        cmp byte ptr [r11], 0
        jne interruptible_failure
        syscall
LABEL interruptible_end
        ret
LABEL interruptible_failure
        mov rax, -4                     // EINTR
        ret
        .cfi_endproc
LABEL untrapped_end

LABEL enter_on_frame                    // rdi, rsi, rdx: the function's arguments; rcx: the function
        mov rsp, rdi
        jmp rcx

        // Unwinders know a signal's frame by exactly these two instructions, where no table covers them.
        nop
LABEL signal_return
        .byte 0x48, 0xc7, 0xc0, 15, 0, 0, 0     // mov rax, SYS_rt_sigreturn
        syscall

        // Java's frames come next, so unwinding ends here.
        .cfi_startproc
        .cfi_undefined rip
        nop
LABEL call_return
        ud2
        .cfi_endproc

        .section .note.GNU-stack, "", @progbits
