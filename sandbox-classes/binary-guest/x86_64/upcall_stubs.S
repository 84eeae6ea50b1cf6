// Declared in calls.h. The layout is that of abi/foreign.h.
        .intel_syntax noprefix
        .text

        .type enter_upcall, @function
enter_upcall:                           // r11d: the stub's number
        .cfi_startproc
        push rbp
        .cfi_def_cfa_offset 16
        .cfi_offset rbp, -16
        mov rbp, rsp
        .cfi_def_cfa_register rbp
        sub rsp, 160                    // A cheri_jni_call_frame.
        mov [rsp], rdi
        mov [rsp + 8], rsi
        mov [rsp + 16], rdx
        mov [rsp + 24], rcx
        mov [rsp + 32], r8
        mov [rsp + 40], r9
        .irp index, 0, 1, 2, 3, 4, 5, 6, 7
        movq [rsp + 48 + 8 * \index], xmm\index
        .endr
        lea rax, [rbp + 16]
        mov [rsp + 112], rax
        mov edi, r11d
        mov rsi, rsp
        call __cheri_jni_upcall
        mov rax, [rsp + 120]
        movq xmm0, [rsp + 128]
        mov rdx, [rsp + 136]
        movq xmm1, [rsp + 144]
        leave
        .cfi_def_cfa rsp, 8
        ret
        .cfi_endproc
        .size enter_upcall, . - enter_upcall

// They are part of the program, so that each has the same address after a restart.
        .globl upcall_stubs
        .hidden upcall_stubs
        .balign 16
upcall_stubs:
        .set number, 0
        .rept 16384
        .byte 0x41, 0xbb                // mov r11d, number
        .long number
        .byte 0xe9                      // jmp enter_upcall
        .long enter_upcall - . - 4
        .fill 5, 1, 0xcc
        .set number, number + 1
        .endr

        .section .note.GNU-stack, "", @progbits
