// Declared in binary-guest/x86_64/calls.h. The runtime's filters know it by the address after its instruction.
        .intel_syntax noprefix
        .text

        .globl raw_syscall, raw_syscall_return
        .hidden raw_syscall, raw_syscall_return
        .type raw_syscall, @function
raw_syscall:                                   // rdi: number; rsi, rdx, rcx, r8, r9 and one stack word: arguments
        .cfi_startproc
        mov rax, rdi
        mov rdi, rsi
        mov rsi, rdx
        mov rdx, rcx
        mov r10, r8
        mov r8, r9
        mov r9, [rsp + 8]
        syscall
raw_syscall_return:                            // The address by which the filter knows this call.
        ret
        .cfi_endproc
        .size raw_syscall, . - raw_syscall

        .section .note.GNU-stack, "", @progbits
