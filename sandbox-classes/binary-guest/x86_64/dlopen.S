// Takes the place of the C library's dlopen, for jvm_library.c.
        .intel_syntax noprefix
        .text

        // The loader searches by its caller's RUNPATH, so the real function must get the caller's return address.
        .globl dlopen
        .type dlopen, @function
dlopen:                                 // rdi: path; rsi: flags
        .cfi_startproc
        sub rsp, 24
        .cfi_def_cfa_offset 32
        mov [rsp], rdi
        mov [rsp + 8], rsi
        mov rdi, rsp
        call redirect_dlopen
        mov rdi, [rsp]
        mov rsi, [rsp + 8]
        add rsp, 24
        .cfi_def_cfa_offset 8
        jmp rax
        .cfi_endproc
        .size dlopen, . - dlopen

        .section .note.GNU-stack, "", @progbits
