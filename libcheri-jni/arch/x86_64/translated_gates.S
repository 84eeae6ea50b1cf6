// The ways into and out of translated code.
//
// In "guest state" gs has the guest's base, rsp is on the call stack, MXCSR is the guest's, and registers are as Slots
// in state.h says, with r10 where the guest goes on. In these gates the guest's rcx is in its home too. The x87 unit
// stays the host's until the guest first needs it. Outside guest state, rbx is the RunState, rbp its ThreadState, and
// r12 the offset of the slots.
#include "libcheri-jni/arch/x86_64/macros.S"

#define HOME(number) SLOT_HOMES + 8 * number
#define GUEST(number) RUN_GENERAL + 8 * number
#define VECTORS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define MXCSR_CONTROLS 0xffc0

.macro label name
  .globl cheri_jni_translated_\name
  .hidden cheri_jni_translated_\name
cheri_jni_translated_\name:
.endm

.macro find_slots register
  mov cheri_jni_translated_slots@gottpoff(%rip), \register
.endm

.macro describe_frame
  .cfi_def_cfa %rsp, 64
  .set .Loffset, -16
  .irp register, %rbp, %rbx, %r12, %r13, %r14, %r15
  .cfi_offset \register, .Loffset
  .set .Loffset, .Loffset - 8
  .endr
  .cfi_offset %rip, -8
.endm

// Its lowest word is free.
.macro make_frame run
  .irp register, %rbp, %rbx, %r12, %r13, %r14, %r15, %rdi
  push \register
  .cfi_adjust_cfa_offset 8
  .endr
  describe_frame
  mov \run, %rbx
  mov RUN_THREAD(%rbx), %rbp
  find_slots %r12
.endm

.macro copy_to_slot from, to
  mov \from, %rax
  mov %rax, %fs:\to(%r12)
.endm

// Changes rax and r13.
.macro enter_guest_state
  mov %rbx, %fs:SLOT_RUN(%r12)
  mov %rsp, %fs:SLOT_HOST_STACK(%r12)
  copy_to_slot THREAD_FS_BASE(%rbp), SLOT_FS_BASE
  copy_to_slot THREAD_GS_BASE(%rbp), SLOT_GS_BASE
  copy_to_slot THREAD_MASK(%rbp), SLOT_MASK
  copy_to_slot THREAD_TABLE(%rbp), SLOT_TABLE
  lea .Lneeds_x87(%rip), %rax
  mov %rax, %fs:SLOT_FPU_GATE(%r12)

  // Writing gs is slow, so a guest's base stays there. Any other value is a capability sandbox's, and goes back.
  mov THREAD_BASE(%rbp), %r13
  mov %r13, %fs:SLOT_BASE(%r12)
  cmpb $0, THREAD_USES_GS(%rbp)
  je 1f
  rdgsbase %rax
  cmp %rax, %r13
  je 1f
  wrgsbase %r13
  cmp %fs:SLOT_LAST_BASE(%r12), %rax
  jne 2f
1:
  xor %eax, %eax
2:
  mov %rax, %fs:SLOT_HOST_GS(%r12)
  mov %r13, %fs:SLOT_LAST_BASE(%r12)

  stmxcsr %fs:SLOT_HOST_MXCSR(%r12)
  mov %fs:SLOT_HOST_MXCSR(%r12), %eax
  cmp THREAD_MXCSR(%rbp), %eax
  je 3f
  ldmxcsr THREAD_MXCSR(%rbp)
3:
  mov %rbp, %fs:SLOT_THREAD(%r12)
  movb $1, THREAD_IS_IN_GUEST(%rbp)
  mov THREAD_CALL_STACK(%rbp), %rsp
  .cfi_undefined %rip
.endm

// Needs rbx and r12. Sets rbp, and changes rax.
.macro leave_guest_state
  mov RUN_THREAD(%rbx), %rbp
  mov %rsp, THREAD_CALL_STACK(%rbp)
  mov %fs:SLOT_HOST_STACK(%r12), %rsp
  describe_frame
  movb $0, THREAD_IS_IN_GUEST(%rbp)
  movq $0, %fs:SLOT_THREAD(%r12)
  cld
  vzeroupper

  lea .Lneeds_x87(%rip), %rax
  cmp %fs:SLOT_FPU_GATE(%r12), %rax
  je 1f
  fxsave64 THREAD_FLOATING(%rbp)
  fninit
  fldcw %fs:SLOT_HOST_FPU_CONTROL(%r12)
1:
  stmxcsr THREAD_MXCSR(%rbp)
  mov THREAD_MXCSR(%rbp), %eax
  xor %fs:SLOT_HOST_MXCSR(%r12), %eax
  test $(MXCSR_CONTROLS), %eax
  jz 2f
  ldmxcsr %fs:SLOT_HOST_MXCSR(%r12)
2:
  mov %fs:SLOT_HOST_GS(%r12), %rax
  test %rax, %rax
  jz 3f
  wrgsbase %rax
3:
.endm

// From guest state. Sets rbx and r12, and keeps the flags.
.macro save_general
  find_slots %rcx
  mov %fs:SLOT_RUN(%rcx), %rcx
  mov %rax, GUEST(0)(%rcx)
  store_words %rcx, GUEST(2), %rdx, %rbx, %r11, %rbp, %rsi, %rdi, %r8, %r9
  store_words %rcx, GUEST(12), %r12, %r13, %r14, %r15
  mov %r10, RUN_RIP(%rcx)
  mov %rcx, %rbx
  find_slots %r12
  .irp number, 1, 10, 11
  mov %fs:HOME(\number)(%r12), %rax
  mov %rax, GUEST(\number)(%rbx)
  .endr
.endm

// The reverse.
.macro load_general
  .irp number, 1, 10, 11
  copy_to_slot GUEST(\number)(%rbx), HOME(\number)
  .endr
  mov %rbx, %rcx
  mov GUEST(0)(%rcx), %rax
  load_words %rcx, GUEST(2), %rdx, %rbx, %r11, %rbp, %rsi, %rdi, %r8, %r9
  load_words %rcx, GUEST(12), %r12, %r13, %r14, %r15
  mov RUN_RIP(%rcx), %r10
.endm

// These two keep the flags, as do the exits until they have saved them.
.macro move_rcx_home
  push %rax
  find_slots %rax
  mov %rcx, %fs:HOME(1)(%rax)
  pop %rax
.endm

.macro check_attention
  find_slots %rcx
  mov %fs:SLOT_THREAD(%rcx), %rcx
  mov THREAD_ATTENTION(%rcx), %ecx
  jrcxz 1f
  jmp cheri_jni_translated_attend
1:
  find_slots %rcx
.endm

.macro exit_for reason
  mov $(\reason), %ecx
  jmp .Lexit
.endm

label begin

// bool (RunState*, function, integers, floats, stack)
function cheri_jni_translated_call
  load_words %rcx, 0, FLOAT_REGISTERS
  mov %rdi, %rax
  mov %rsi, %r10
  mov %r8, %r11
  mov %rdx, %r9
  load_words %r9, 0, INTEGER_REGISTERS

  // The same, with the RunState in rax, the function in r10, the stack in r11, and the arguments in their registers.
label call_in_registers
  make_frame %rax
  // The call below has no probe, and is left behind by a Run that does not return.
  mov THREAD_EMPTY_CALL_STACK(%rbp), %rax
  lea -CALL_STACK_SIZE / 2(%rax), %r13
  cmp THREAD_CALL_STACK(%rbp), %r13
  jbe 1f
  mov %rax, THREAD_CALL_STACK(%rbp)
1:
  movb $0, THREAD_WANTS_FPU(%rbp)
  enter_guest_state
  vzeroupper
  .irp number, 8, 9, 10, 11, 12, 13, 14, 15
  xorps %xmm\number, %xmm\number
  .endr
  sub $8, %r11
  mov %rcx, %fs:HOME(1)(%r12)
  movups %xmm8, %fs:HOME(10)(%r12)
  mov THREAD_RETURN_ADDRESS(%rbp), %rax
  mov THREAD_MASK(%rbp), %rcx
  and %r11, %rcx
  add THREAD_BASE(%rbp), %rcx
  .irp register, %ebx, %ebp, %r12d, %r13d, %r14d, %r15d
  xor \register, \register
  .endr
label first_push                          // If this faults, the guest has.
  mov %rax, (%rcx)
  mov $8, %eax                            // As many vector arguments as a variadic function can have.
  call cheri_jni_translated_look_up

  // The guest has returned to r10, which may be anywhere.
.Lguest_returned:
  move_rcx_home
  find_slots %rcx
  mov %fs:SLOT_THREAD(%rcx), %rcx
  mov THREAD_RETURN_ADDRESS(%rcx), %rcx
  not %rcx
  lea 1(%rcx, %r10), %rcx
  jrcxz 1f
  jmp cheri_jni_translated_look_up
1:
  find_slots %r12
  mov %fs:SLOT_RUN(%r12), %rbx
  mov %rax, GUEST(0)(%rbx)
  mov %rdx, GUEST(2)(%rbx)
  mov %r11, GUEST(4)(%rbx)
  vmovq %xmm0, RUN_LOW(%rbx)
  leave_guest_state
  mov $1, %eax
.Lgive:
  .irp register, %rcx, %r15, %r14, %r13, %r12, %rbx, %rbp
  pop \register
  .cfi_adjust_cfa_offset -8
  .endr
  ret
  .cfi_undefined %rip

  // The only word on an empty call stack is this address. The red zone keeps it while it is popped.
label underflow
  lea -8(%rsp), %rsp
  jmp .Lguest_returned

  // From here to checked_end, a signal that asks for attention sends the thread to `attend`.
label look_up
  check_attention
  mov %fs:SLOT_TABLE(%rcx), %rcx
  mov %r10w, %cx
  jmp *(, %rcx, 8)
.Lgo_to_code:                             // Its address is in the red zone.
  check_attention
  mov %fs:HOME(1)(%rcx), %rcx
  jmp *-8(%rsp)
label checked_end

  // Translated code calls one of these two before it uses the x87 unit.
label x87_ready
  ret
.Lneeds_x87:
  lea 8(%rsp), %rsp
  move_rcx_home
  exit_for EXIT_NEEDS_FPU

label miss
  exit_for EXIT_MISS
label attend
  exit_for EXIT_RESUME
label system_call
  exit_for EXIT_SYSTEM_CALL
label emulate
  exit_for EXIT_EMULATE
label changed
  exit_for EXIT_CHANGED_CODE
label fault
  exit_for EXIT_FAULT

label host_call
  save_general
  mov $(EXIT_HOST_CALL), %esi
  jmp .Lleave

.Lexit:
  push %rcx
  save_general
  pop %rsi
  pushfq
  popq RUN_FLAGS(%rbx)
  .irp number, VECTORS
  vmovaps %xmm\number, RUN_LOW + 16 * \number(%rbx)
  vextractf128 $1, %ymm\number, RUN_HIGH + 16 * \number(%rbx)
  .endr
.Lleave:
  leave_guest_state
.Lserve:
  mov %rbx, %rdi
  call cheri_jni_translated_serve
  cmp $(NEXT_CLEAR_VECTORS), %rax
  jb .Lgive
  mov %rax, %r14
  enter_guest_state
  cmp $(NEXT_CLEAR_VECTORS), %r14
  jne .Lload_everything
  vzeroupper
  .irp number, VECTORS
  xorps %xmm\number, %xmm\number
  .endr
  xor %eax, %eax
  load_general
  jmp cheri_jni_translated_look_up

.Lload_everything:
  cmpb $0, THREAD_WANTS_FPU(%rbp)
  je 1f
  fnstcw %fs:SLOT_HOST_FPU_CONTROL(%r12)
  fxrstor64 THREAD_FLOATING(%rbp)
  lea cheri_jni_translated_x87_ready(%rip), %rax
  mov %rax, %fs:SLOT_FPU_GATE(%r12)
1:
  // Upper halves that have been written slow SSE code down, even if they are zero.
  vzeroupper
  vpxor %xmm0, %xmm0, %xmm0
  .irp number, VECTORS
  vpor RUN_HIGH + 16 * \number(%rbx), %xmm0, %xmm0
  .endr
  vptest %xmm0, %xmm0
  .irp number, VECTORS
  vmovaps RUN_LOW + 16 * \number(%rbx), %xmm\number
  .endr
  jz 2f
  .irp number, VECTORS
  vinsertf128 $1, RUN_HIGH + 16 * \number(%rbx), %ymm\number, %ymm\number
  .endr
2:
  lea cheri_jni_translated_look_up(%rip), %r15
  lea .Lgo_to_code(%rip), %rax
  cmp $(NEXT_WITH_VECTORS), %r14
  cmovne %rax, %r15
  mov RUN_FLAGS(%rbx), %rax
  and $(LOADED_FLAGS), %eax
  push %rax
  popfq
  mov %r14, -8(%rsp)
  mov %r15, -16(%rsp)
  load_general
  jmp *-16(%rsp)
end cheri_jni_translated_call

// bool (RunState*)
function cheri_jni_translated_resume
  make_frame %rdi
  mov $(EXIT_RESUME), %esi
  jmp .Lserve
end cheri_jni_translated_resume

label end

// bool (to, from, size)
function cheri_jni_translated_copy
  mov %rdx, %rcx
label copying
  rep movsb
  mov $1, %eax
  ret
label copy_failed
  xor %eax, %eax
  ret
end cheri_jni_translated_copy
