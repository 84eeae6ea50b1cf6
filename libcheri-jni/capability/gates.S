// Every way into and out of sandbox code.
//
// A thread is in sandbox state while its `presence` is an instance's attention word. A signal may then abandon it at
// any instruction, so in that state these gates hold nothing and only change what an abandonment sets anyway.
// Throughout, GS is this thread's Thread, and its `gate` is the innermost call's.
#include "libcheri-jni/capability/gates.h"

.macro save register
  push \register
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset \register, 0
.endm

.macro spill register
  push \register
  .cfi_adjust_cfa_offset 8
.endm

.macro save_preserved
  .irp register, %rbp, %r15, %r14, %r13, %r12, %rbx
  save \register
  .endr
.endm

.macro restore_preserved
  .irp register, %rbx, %r12, %r13, %r14, %r15, %rbp
  pop \register
  .endr
.endm

// To sandbox state, or to `refused` in sandbox state still. rbx: the Gate. Clobbers rax.
// The store and the load need no fence, because whoever sets the attention word runs heavy_fence before it looks for us.
.macro arrive refused
  mov CHERI_JNI_GATE_ATTENTION(%rbx), %rax
  mov %rax, %gs:CHERI_JNI_THREAD_PRESENCE
  cmpl $0, (%rax)
  jne \refused
.endm

// To host state. No bounds that this thread cached are used after this.
.macro depart
  movq $0, %gs:CHERI_JNI_THREAD_PRESENCE
  incq %gs:CHERI_JNI_THREAD_DEPARTURES
.endm

.macro function name
  .globl \name
  .hidden \name
  .type \name, @function
  .p2align 4
\name:
  .cfi_startproc
.endm

.macro end name
  .cfi_endproc
  .size \name, . - \name
.endm

  .text
  .globl cheri_jni_gates_start, cheri_jni_gates_end
  .hidden cheri_jni_gates_start, cheri_jni_gates_end
cheri_jni_gates_start:

// rdi: the Gate. rsi: the EntryPoint. rdx: its abi::Arguments. Host state.
function cheri_jni_enter
  save_preserved
  mov %rsp, %rbp                                   // Compiled code preserves rbp and rbx, or never returns.
  .cfi_def_cfa_register %rbp
  mov %rdi, %rbx                                   // rbx: the Gate.
  mov %rsi, %r12                                   // r12: the function.
  mov %rdx, %r13                                   // r13: the arguments.
  mov %rsp, CHERI_JNI_GATE_ENTRY_STACK(%rbx)       // Set before sandbox state, so an abandonment can rely on it.
  sub $8, %rsp                                     // rsp is now aligned for a call.
  btr $(CHERI_JNI_ENTRY_IS_GENERAL_BIT), %r12
  jc .Lcopy_stack_words
.Lenter:                                           // The stack and the xmm registers hold their arguments.
  arrive .Lentry_refused
  mov 0(%r13), %rdi
  mov 8(%r13), %rsi
  mov 16(%r13), %rdx
  mov 24(%r13), %rcx
  mov 32(%r13), %r8
  mov 40(%r13), %r9
  call *%r12
  mov %rax, CHERI_JNI_GATE_IN_FLIGHT(%rbx)         // A scan may begin as soon as we depart.
  depart
.Lreturn:                                          // Host state. rbp: the entry stack. rax and xmm0: the result.
  mov %rbp, %rsp
  .cfi_remember_state
  restore_preserved
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_restore_state

.Lcopy_stack_words:
  mov CHERI_JNI_ARGUMENTS_STACK_WORDS(%r13), %rcx  // At most kMaximumStackWords, for which the stack's reserve has room.
  jrcxz .Lload_floats
  mov CHERI_JNI_ARGUMENTS_STACK(%r13), %rsi
  test $1, %cl
  jz 1f
  push $0                                          // Keeps rsp aligned.
1:
  push -8(%rsi,%rcx,8)
  dec %rcx
  jnz 1b
.Lload_floats:
  .irp index, 0, 1, 2, 3, 4, 5, 6, 7
  movq CHERI_JNI_ARGUMENTS_FLOATS + 8 * \index(%r13), %xmm\index
  .endr
  jmp .Lenter

.Lentry_refused:
  depart
  mov %rbx, %rdi
  xor %esi, %esi
  call cheri_jni_on_attention                      // Clobbers the xmm registers.
  test %al, %al
  jnz .Lload_floats
  jmp .Lreturn
end cheri_jni_enter

// A call in this thread's fast path: see fast_path.h. Host state. r10: the function, whose arguments are in their registers.
// The stack pointer is aligned on entry, unlike a C function's. Returns as the function does, and with rdx not zero if
// the caller must now call leave_fast_path.
function cheri_jni_enter_fast_path
  save_preserved                                   // As in cheri_jni_enter, by whose end an abandoned call returns.
  mov %gs:CHERI_JNI_THREAD_GATE, %rbx              // rbx: the Gate.
  mov %rsp, CHERI_JNI_GATE_ENTRY_STACK(%rbx)
  xorps %xmm8, %xmm8
  movaps %xmm8, %gs:CHERI_JNI_THREAD_SCRATCH
  movaps %xmm8, %gs:CHERI_JNI_THREAD_SCRATCH + 16
  mov %gs:CHERI_JNI_THREAD_OUTERMOST_OWNER, %r11
  mov CHERI_JNI_GATE_ATTENTION(%rbx), %rax
  mov %rax, (%r11)                                 // From here, a scan finds the call.
  arrive .Lfast_path_refused
  call *%r10
  mov %rax, CHERI_JNI_GATE_IN_FLIGHT(%rbx)
  depart
  mov %gs:CHERI_JNI_THREAD_OUTERMOST_OWNER, %r11
  movq $0, (%r11)                                  // Then the checks of Activation::settle, in that order.
  mov CHERI_JNI_GATE_ATTENTION(%rbx), %rdx
  mov (%rdx), %edx
  or %gs:CHERI_JNI_THREAD_IS_AWAITED, %dl
  or CHERI_JNI_GATE_EXIT_STACK(%rbx), %rdx         // Zero unless the host was called.
  .cfi_remember_state
  pop %rbx                                         // The function preserved the other five.
  add $40, %rsp
  .cfi_def_cfa_offset 8
  ret
  .cfi_restore_state

.Lfast_path_refused:                                    // Goes the long way, which waits or gives up.
  depart
  sub $128, %rsp                                   // An abi::Arguments.
  .cfi_adjust_cfa_offset 128
  .set .Lplace, 0
  .irp register, %rdi, %rsi, %rdx, %rcx, %r8, %r9, %xmm0, %xmm1, %xmm2, %xmm3, %xmm4, %xmm5, %xmm6, %xmm7
  movq \register, .Lplace(%rsp)
  .set .Lplace, .Lplace + 8
  .endr
  movq $0, CHERI_JNI_ARGUMENTS_STACK_WORDS(%rsp)
  mov %rbx, %rdi
  mov %r10, %rsi
  bts $(CHERI_JNI_ENTRY_IS_GENERAL_BIT), %rsi
  mov %rsp, %rdx
  call cheri_jni_enter
  mov $1, %edx
  lea 128(%rsp), %rbp
  jmp .Lreturn
end cheri_jni_enter_fast_path

// Called by compiled code, in sandbox state. rdi: a Trap. rsi, rdx and rcx: its words.
function cheri_jni_trap_gate
  lea cheri_jni_on_trap(%rip), %r11
  jmp .Lexit
end cheri_jni_trap_gate

// Called by compiled code, in sandbox state. rdi: an operation. rsi, rdx, rcx, r8 and r9: its words, all hostile.
function cheri_jni_host_gate
  lea cheri_jni_on_host_call(%rip), %r11
.Lexit:                                            // r11: the handler.
  save_preserved                                   // From here, an ExitFrame.
  .irp register, %r9, %r8, %rcx, %rdx, %rsi, %rdi, $0
  spill \register
  .endr
  mov %gs:CHERI_JNI_THREAD_GATE, %rbx              // rbx: the Gate.
  mov %rsp, CHERI_JNI_GATE_EXIT_STACK(%rbx)        // All that the sandbox holds is now in memory that a scan finds.
  mov %gs:CHERI_JNI_THREAD_DATA_STACK_TOP, %rax
  mov %rax, CHERI_JNI_GATE_DATA_STACK_TOP(%rbx)
.Lhandle:
  depart
  mov %rbx, %rdi
  mov %rsp, %rsi
  call *%r11                                       // Never throws, so no host frame is left below us.
  test %al, %al
  jz .Labandon
  arrive .Lreturn_refused
  mov CHERI_JNI_GATE_IN_FLIGHT(%rbx), %rax
  mov 56(%rsp), %rbx                               // The handler preserved the other five.
  add $104, %rsp
  .cfi_remember_state
  .cfi_def_cfa_offset 8
  ret
  .cfi_restore_state

.Lreturn_refused:
  lea cheri_jni_on_attention(%rip), %r11
  jmp .Lhandle

.Labandon:                                         // Host state. rbx: the Gate. Only sandbox frames are skipped.
  mov CHERI_JNI_GATE_ENTRY_STACK(%rbx), %rbp
  mov $1, %edx                                     // For the caller of cheri_jni_enter_fast_path.
  jmp .Lreturn
end cheri_jni_host_gate

// A signal handler stopped sandbox code at any instruction, put the thread in host state, and resumes it here. rsp is
// aligned and below the sandbox's frames. Every other register is arbitrary.
function cheri_jni_interrupted_gate
  .cfi_undefined %rip
  cld                                              // A routine may have been copying backwards.
  emms                                             // Empties the x87 stack, and leaves its control word.
  depart
  mov %gs:CHERI_JNI_THREAD_GATE, %rbx
  mov %rbx, %rdi
  call cheri_jni_on_interrupt
  jmp .Labandon
end cheri_jni_interrupted_gate

cheri_jni_gates_end:

// rdi, rsi and rdx: the arguments of the routine in rcx, which is a leaf and holds nothing. Host state.
function cheri_jni_guarded_copy
  save_preserved
  spill $0
  mov %rsp, %gs:CHERI_JNI_THREAD_COPY_STACK
  call *%rcx
  mov $1, %edx
.Lcopied:                                          // rsp: the copy stack. edx: whether the routine returned.
  movq $0, %gs:CHERI_JNI_THREAD_COPY_STACK
  pop %rcx
  restore_preserved
  .cfi_def_cfa_offset 8
  ret
end cheri_jni_guarded_copy

// The SIGBUS handler stopped that routine, and resumes the thread here. Every register is arbitrary.
function cheri_jni_failed_copy_gate
  .cfi_undefined %rip
  mov %gs:CHERI_JNI_THREAD_COPY_STACK, %rsp
  cld
  xor %edx, %edx
  jmp .Lcopied
end cheri_jni_failed_copy_gate

  .section .note.GNU-stack, "", @progbits
