// Declared in calls.h.
        .intel_syntax noprefix
        .text

        .globl invoke, invoke_return
        .hidden invoke, invoke_return
        .type invoke, @function
invoke:                                 // rdi: function; rsi: integers; rdx: floats; rcx, r8: stack words; r9: result
        .cfi_startproc
        push rbp
        .cfi_def_cfa_offset 16
        .cfi_offset rbp, -16
        mov rbp, rsp
        .cfi_def_cfa_register rbp
        push r9                         // At rbp - 8.
        lea rax, [r8 * 8]
        sub rsp, rax
        and rsp, -16
1:      sub r8, 1                       // r8: words left to copy, last first
        jb 2f
        mov rax, [rcx + r8 * 8]
        mov [rsp + r8 * 8], rax
        jmp 1b
2:      mov r11, rdi
        movq xmm0, [rdx]
        movq xmm1, [rdx + 8]
        movq xmm2, [rdx + 16]
        movq xmm3, [rdx + 24]
        movq xmm4, [rdx + 32]
        movq xmm5, [rdx + 40]
        movq xmm6, [rdx + 48]
        movq xmm7, [rdx + 56]
        mov rdi, [rsi]
        mov rdx, [rsi + 16]
        mov rcx, [rsi + 24]
        mov r8, [rsi + 32]
        mov r9, [rsi + 40]
        mov rsi, [rsi + 8]
        mov eax, 8                      // Vector registers in use, should the function be variadic.
        call r11
invoke_return:                          // Traces end here.
        mov rcx, [rbp - 8]
        mov [rcx], rax
        movq [rcx + 8], xmm0
        mov [rcx + 16], rdx
        movq [rcx + 24], xmm1
        leave
        .cfi_def_cfa rsp, 8
        ret
        .cfi_endproc
        .size invoke, . - invoke

        .section .note.GNU-stack, "", @progbits
