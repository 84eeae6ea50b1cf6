// What the other assembly files share. Names in capitals that no file here defines come from assembly_constants.h.

// In the order of abi::Arguments.
#define INTEGER_REGISTERS %rdi, %rsi, %rdx, %rcx, %r8, %r9
#define FLOAT_REGISTERS %xmm0, %xmm1, %xmm2, %xmm3, %xmm4, %xmm5, %xmm6, %xmm7

.macro function name, alignment=16
  .globl \name
  .hidden \name
  .type \name, @function
  .balign \alignment
\name:
  .cfi_startproc
.endm

.macro end name
  .cfi_endproc
  .size \name, . - \name
.endm

// Each register gets, or gives, the next word from `offset` bytes after `base`.
.macro load_words base, offset, registers:vararg
  .set .Loffset, \offset
  .irp register, \registers
  movq .Loffset(\base), \register
  .set .Loffset, .Loffset + 8
  .endr
.endm

.macro store_words base, offset, registers:vararg
  .set .Loffset, \offset
  .irp register, \registers
  movq \register, .Loffset(\base)
  .set .Loffset, .Loffset + 8
  .endr
.endm

// Makes an abi::Arguments at rsp of all argument registers, in use or not. Its last two fields are left unset.
.macro push_arguments
  sub $(ARGUMENTS_SIZE), %rsp
  .cfi_adjust_cfa_offset ARGUMENTS_SIZE
  store_words %rsp, ARGUMENTS_INTEGERS, INTEGER_REGISTERS
  store_words %rsp, ARGUMENTS_FLOATS, FLOAT_REGISTERS
.endm

// For a stub's target: gives `handler` the stub's context, from r10, and the abi::Arguments that the JVM set up for a
// native method's own C function. The handler never throws, and its abi::Result is in rax and xmm0, as the JVM expects.
.macro dispatch_to handler
  push %rbp                               // rsp is now aligned for a call.
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  push_arguments
  lea 16(%rbp), %rax                      // The JVM's stack arguments, above the saved rbp and the return address.
  mov %rax, ARGUMENTS_STACK(%rsp)
  mov %r10, %rdi
  mov %rsp, %rsi
  call \handler
  leave
  .cfi_def_cfa_offset 8
  ret
.endm

  .section .note.GNU-stack, "", @progbits
  .text
