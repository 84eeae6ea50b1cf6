// Every way into and out of capability sandbox code. gates.h declares these for C++.
//
// A thread is in sandbox state while the place in its Presence is the address of an instance's stop flags, and otherwise
// in host state. In sandbox state a signal may abandon it at any instruction, so there these gates hold nothing and only
// change what an abandonment sets anyway. Throughout, GS is this thread's Thread, whose THREAD_GATE is the innermost
// call's Gate. "Preserved" registers are those that a C function keeps: rbx, rbp and r12 to r15.
#include "libcheri-jni/arch/x86_64/macros.S"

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

// To sandbox state, as Presence::enter; then to `refused` if a stop flag is set. rbx: the Gate. Clobbers rax.
// The store and the load need no fence, because whoever sets a flag runs heavy_fence before it looks for us.
.macro arrive refused
  incq %gs:THREAD_SERIAL
  mov GATE_STOP_FLAGS(%rbx), %rax
  mov %rax, %gs:THREAD_PLACE
  cmpl $0, (%rax)
  jne \refused
.endm

// To host state, as Presence::leave. No bounds that this thread cached are used after this.
.macro depart
  movq $0, %gs:THREAD_PLACE
.endm

  .globl cheri_jni_gates_start, cheri_jni_gates_end
  .hidden cheri_jni_gates_start, cheri_jni_gates_end
cheri_jni_gates_start:

// rdi: the Gate. rsi: the EntryPoint. rdx: its abi::Arguments. Host state.
function cheri_jni_enter
  save_preserved
  mov %rsp, %rbp                          // rbp: the entry stack. Compiled code preserves it, or never returns.
  .cfi_def_cfa_register %rbp
  mov %rdi, %rbx                          // rbx: the Gate.
  mov %rsi, %r12                          // r12: the function.
  mov %rdx, %r13                          // r13: the arguments.
  mov %rsp, GATE_ENTRY_STACK(%rbx)        // Set before sandbox state, so an abandonment can rely on it.
  sub $8, %rsp                            // rsp is now aligned for a call.
  btr $(GENERAL_ENTRY_BIT), %r12
  jc .Lcopy_stack_words
.Lenter:                                  // Host state. rbx, r12, r13 and rbp: as above. Stack and xmm0-7: arguments.
  arrive .Lentry_refused
  load_words %r13, ARGUMENTS_INTEGERS, INTEGER_REGISTERS
  call *%r12
  mov %rax, GATE_IN_FLIGHT(%rbx)          // A scan may begin as soon as we depart.
  depart
.Lreturn:                                 // Host state. rbp: the entry stack. rax and xmm0: the result.
  mov %rbp, %rsp
  .cfi_remember_state
  restore_preserved
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_restore_state

.Lcopy_stack_words:                       // Host state. rbx, r12, r13 and rbp: as above. rsp: aligned.
  mov ARGUMENTS_STACK_WORDS(%r13), %rcx   // At most kMaximumStackWords, for which the stack's reserve has room.
  jrcxz .Lload_floats
  mov ARGUMENTS_STACK(%r13), %rsi
  test $1, %cl
  jz 1f
  push $0                                 // Keeps rsp aligned.
1:                                        // rsi: the stack words. rcx: how many are left, not zero.
  push -8(%rsi,%rcx,8)
  dec %rcx
  jnz 1b
.Lload_floats:                            // Host state. rbx, r12, r13 and rbp: as above. The stack: arguments.
  load_words %r13, ARGUMENTS_FLOATS, FLOAT_REGISTERS
  jmp .Lenter

.Lentry_refused:                          // Sandbox state. Registers as at .Lenter.
  depart
  mov %rbx, %rdi
  xor %esi, %esi
  call cheri_jni_on_stop_flags            // Clobbers the xmm registers.
  test %al, %al
  jnz .Lload_floats
  jmp .Lreturn
end cheri_jni_enter

// A call on this thread's fast path: see capability/fast_path.h. Host state. r10: the function, whose arguments are in
// their registers. The stack pointer is aligned on entry, unlike a C function's. Returns as the function does, and with
// rdx not zero if the caller must now call leave_fast_path.
function cheri_jni_enter_fast_path
  save_preserved                          // As in cheri_jni_enter, by whose end an abandoned call returns.
  mov %gs:THREAD_GATE, %rbx               // rbx: the Gate.
  mov %rsp, GATE_ENTRY_STACK(%rbx)
  xorps %xmm8, %xmm8
  .set .Loffset, 0
  .rept THREAD_SCRATCH_SIZE / 16
  movups %xmm8, %gs:THREAD_SCRATCH + .Loffset
  .set .Loffset, .Loffset + 16
  .endr
  mov %gs:THREAD_OUTERMOST_OWNER, %r11
  mov GATE_STOP_FLAGS(%rbx), %rax
  mov %rax, (%r11)                        // From here, a scan finds the call.
  arrive .Lfast_path_refused
  call *%r10
  mov %rax, GATE_IN_FLIGHT(%rbx)
  depart
  mov %gs:THREAD_OUTERMOST_OWNER, %r11
  movq $0, (%r11)                         // Then the checks of Activation::settle, in that order.
  mov GATE_STOP_FLAGS(%rbx), %rdx
  mov (%rdx), %edx
  or %gs:THREAD_IS_AWAITED, %dl
  or GATE_NEEDS_HOST_TO_END(%rbx), %dl
  xor %ecx, %ecx                          // The next call starts with no frames.
  mov %rcx, GATE_EXIT_STACK(%rbx)
  mov %rcx, GATE_DATA_STACK_TOP(%rbx)
  .cfi_remember_state
  pop %rbx                                // The function preserved the other five.
  add $40, %rsp
  .cfi_def_cfa_offset 8
  ret
  .cfi_restore_state

.Lfast_path_refused:                      // Sandbox state. rbx: the Gate. r10 and the arguments: as on entry.
  depart
  push_arguments                          // cheri_jni_enter waits for a scan, or gives up.
  movq $0, ARGUMENTS_STACK_WORDS(%rsp)
  mov %rbx, %rdi
  mov %r10, %rsi
  bts $(GENERAL_ENTRY_BIT), %rsi
  mov %rsp, %rdx
  call cheri_jni_enter
  mov $1, %edx
  lea ARGUMENTS_SIZE(%rsp), %rbp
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
.Lexit:                                   // Sandbox state. r11: the handler. All else: as the sandbox left it.
  save_preserved                          // From here, an ExitFrame.
  .irp register, %r9, %r8, %rcx, %rdx, %rsi, %rdi, $0
  spill \register
  .endr
  mov %gs:THREAD_GATE, %rbx               // rbx: the Gate.
  mov %rsp, GATE_EXIT_STACK(%rbx)         // All that the sandbox holds is now in memory that a scan finds.
  mov %gs:THREAD_DATA_STACK_TOP, %rax
  mov %rax, GATE_DATA_STACK_TOP(%rbx)
.Lhandle:                                 // Sandbox state. rbx: the Gate. rsp: the ExitFrame. r11: the handler.
  depart
  mov %rbx, %rdi
  mov %rsp, %rsi
  call *%r11                              // Never throws, so no host frame is left below us.
  test %al, %al
  jz .Labandon
  arrive .Lreturn_refused
  mov GATE_IN_FLIGHT(%rbx), %rax
  mov EXIT_FRAME_PRESERVED(%rsp), %rbx    // The handler preserved the other five.
  add $(EXIT_FRAME_RETURN_ADDRESS), %rsp
  .cfi_remember_state
  .cfi_def_cfa_offset 8
  ret
  .cfi_restore_state

.Lreturn_refused:                         // Sandbox state. rbx: the Gate, with the result. rsp: the ExitFrame.
  lea cheri_jni_on_stop_flags(%rip), %r11
  jmp .Lhandle

.Labandon:                                // Host state. rbx: the Gate. Only sandbox frames are skipped.
  mov GATE_ENTRY_STACK(%rbx), %rbp
  mov $1, %edx                            // For the caller of cheri_jni_enter_fast_path.
  jmp .Lreturn
end cheri_jni_host_gate

// A signal handler stopped sandbox code at any instruction, put the thread in host state, and resumes it here. rsp is
// aligned and below the sandbox's frames. Every other register is arbitrary.
function cheri_jni_interrupted_gate
  .cfi_undefined %rip
  cld                                     // A routine may have been copying backwards.
  emms                                    // Empties the x87 stack, and leaves its control word.
  depart
  mov %gs:THREAD_GATE, %rbx
  mov %rbx, %rdi
  call cheri_jni_on_interrupt
  jmp .Labandon
end cheri_jni_interrupted_gate

cheri_jni_gates_end:

// rdi, rsi and rdx: the arguments of the routine in rcx, which is a leaf and holds nothing. Host state.
function cheri_jni_guarded_copy
  save_preserved
  spill $0
  mov %rsp, %gs:THREAD_COPY_STACK
  call *%rcx
  mov $1, %edx
.Lcopied:                                 // rsp: the copy stack. edx: whether the routine returned.
  movq $0, %gs:THREAD_COPY_STACK
  pop %rcx
  restore_preserved
  .cfi_def_cfa_offset 8
  ret
end cheri_jni_guarded_copy

// A signal handler stopped that routine, and resumes the thread here. Every register is arbitrary.
function cheri_jni_failed_copy_gate
  .cfi_undefined %rip
  mov %gs:THREAD_COPY_STACK, %rsp
  cld
  xor %edx, %edx
  jmp .Lcopied
end cheri_jni_failed_copy_gate
