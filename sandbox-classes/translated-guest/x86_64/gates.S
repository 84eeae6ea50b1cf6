// All of this is declared in gates.h, but for the host call of sandbox-classes/jni.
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

        .globl __cheri_jni_host_call
        .type __cheri_jni_host_call, @function
__cheri_jni_host_call:
LABEL host_call
        .cfi_startproc
        int 0x7f
        ret
        .cfi_endproc
        .size __cheri_jni_host_call, . - __cheri_jni_host_call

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
