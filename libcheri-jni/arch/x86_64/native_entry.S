// Where the JVM enters a sandboxed native method, whatever its signature. native_entry.h declares these for C++, and
// jvm/agent/dispatch/fast_path.h says what the fast path relies on.
#include "libcheri-jni/arch/x86_64/macros.S"

// Gives this thread's ThreadCalls, from which the FAST_PATH offsets count; or null.
.macro load_thread_calls register
  mov cheri_jni_this_threads_calls@gottpoff(%rip), \register
  mov %fs:(\register), \register
.endm

// Notes the reference in the argument register of this `index`, and takes the batch's next handle for it, as
// HandleBatch::next does. The boundary works the same handles out in C++ and accepts no others, so a mistake
// here could only get a reference refused. rax: the ThreadCalls. r11: the batch's counter.
.macro note_reference register, index
  mov \register, FAST_PATH_REFERENCES + 8 * (\index - RECEIVER_INDEX)(%rax)
  add FAST_PATH_HANDLE_STRIDE(%rax), %r11
.endm

// The receiver is never null.
.macro seal_receiver environment, receiver, parameters:vararg
  note_reference \receiver, RECEIVER_INDEX
  mov %r11, \receiver
  ror $(HANDLE_ROTATION), \receiver
.endm

// r10: the FastPathTarget, which says which parameters are references. Null stays null.
.macro seal_parameters environment, receiver, parameters:vararg
  .set .Lindex, RECEIVER_INDEX
  .irp register, \parameters
  .set .Lindex, .Lindex + 1
  testb $(1 << .Lindex), TARGET_REFERENCES(%r10)
  jz 1f
  note_reference \register, .Lindex
  test \register, \register
  cmovnz %r11, \register
  ror $(HANDLE_ROTATION), \register
1:
  .endr
.endm

// rax: the ThreadCalls. r10: the FastPathTarget. Leaves the batch's counter in r11.
.macro count_call_and_seal_receiver
  mov FAST_PATH_COUNT(%rax), %r11
  incq (%r11)
  mov TARGET_METHOD(%r10), %r11
  mov %r11, FAST_PATH_METHOD(%rax)
  mov FAST_PATH_HANDLE_COUNTER(%rax), %r11
  seal_receiver INTEGER_REGISTERS
.endm

// An unchanged library may read any bit of any register. r10: the FastPathTarget. As DescribedMethod::Narrowing.
.macro narrow_parameters environment, receiver, parameters:vararg
  .set .Lnarrowing, TARGET_NARROWINGS + (RECEIVER_INDEX + 1) * NARROWING_SIZE
  .irp register, \parameters
  and .Lnarrowing + NARROWING_MASK(%r10), \register
  xor .Lnarrowing + NARROWING_SIGN(%r10), \register
  sub .Lnarrowing + NARROWING_SIGN(%r10), \register
  .set .Lnarrowing, .Lnarrowing + NARROWING_SIZE
  .endr
.endm

// Goes to `label` if the flag is set whose address is at this offset from `base`. Changes r11.
.macro test_flag width, offset, base, label
  mov \offset(\base), %r11
  cmp\width $0, (%r11)
  jne \label
.endm

// Says that the guest's thread is in one call, or in none, as CountedCall and GuestRun::Inside do. Changes r11.
.macro set_guest_thread base, calls, state
  mov TRANSLATED_THREAD(\base), %r11
  movb $(\state), GUEST_THREAD_STATE(%r11)
  movl $(\calls), GUEST_THREAD_DEPTH(%r11)
  movl $(\calls), GUEST_THREAD_CALLS(%r11)
.endm

// Registers as at .Lsealed. Leaves the result in rax or xmm0, the ThreadCalls in rdi, and rdx as
// cheri_jni_enter_fast_path does. The function's signature has been checked, so it reads no register, and no part of
// one, that carries no argument.
.macro enter_sandbox
  mov %r11, FAST_PATH_HANDLE_COUNTER(%rax)
  mov FAST_PATH_ENVIRONMENT(%rax), %rdi
  mov TARGET_FUNCTION(%r10), %r10
  call cheri_jni_enter_fast_path
  load_thread_calls %rdi
.endm

// Goes to `label` if the fast path has closed during the call, which may then be the last in a closed instance. rdi: the
// ThreadCalls. Changes r11.
.macro test_version label
  mov FAST_PATH_SANDBOX_VERSION(%rdi), %r11
  mov (%r11), %r11
  cmp %r11, FAST_PATH_VERSION(%rdi)
  jne \label
.endm

// r10: the Binding, which begins with its FastPathTarget. All else: as the JVM set it up for the method's own C function.
function cheri_jni_native_entry, 64
  load_thread_calls %rax
  test %rax, %rax
  jz cheri_jni_slow_entry
  cmpq $0, FAST_PATH_PLACE(%rax)          // Calls on the fast path do not nest.
  jne cheri_jni_slow_entry
  cmp %rdi, FAST_PATH_ENV(%rax)           // The thread may have detached, and attached again.
  jne cheri_jni_slow_entry
  cmp FAST_PATH_STACK_FLOOR(%rax), %rsp
  jb cheri_jni_slow_entry
  incq FAST_PATH_SERIAL(%rax)             // As Presence::enter, and before the version is read: whoever closes
  mov FAST_PATH_INSTANCE(%rax), %r11      // the instance either sees this call or is seen by it.
  mov %r11, FAST_PATH_PLACE(%rax)
  mov TARGET_VERSION(%r10), %r11
  mov (%r11), %r11
  cmp %r11, FAST_PATH_VERSION(%rax)
  jne .Lturn_back
  decq FAST_PATH_CALLS_LEFT(%rax)
  js .Lturn_back
  cmpq $0, TRANSLATED_RUN(%rax)
  jne cheri_jni_translated_entry

  count_call_and_seal_receiver
  cmpb $0, TARGET_REFERENCES(%r10)
  jne .Lhas_references
.Lsealed:                                 // rax: the ThreadCalls. r10: the FastPathTarget. r11: the batch's counter.
  enter_sandbox                           // The arguments hold no reference of the JVM's, but for its JNIEnv in rdi.
  test %rdx, %rdx
  jnz .Lfinish
  test_version .Lfinish
  movq $0, FAST_PATH_PLACE(%rdi)          // As Presence::leave.
  ret

.Lhas_references:                         // As at .Lsealed, but only the receiver is sealed.
  seal_parameters INTEGER_REGISTERS
  testb $(RESULT_IS_REFERENCE), TARGET_REFERENCES(%r10)
  jz .Lsealed
  enter_sandbox
.Lfinish:                                 // rdi: the ThreadCalls. rax and xmm0: an abi::Result, unchecked.
  mov %rax, %rsi
  jmp cheri_jni_finish_fast_call          // Never throws, and returns to the JVM.

.Lturn_back:                              // rax: the ThreadCalls. r10 and the arguments: as on entry.
  movq $0, FAST_PATH_PLACE(%rax)
  jmp cheri_jni_slow_entry
end cheri_jni_native_entry

// In place of that, for a method in Object scope. Its fast path leads to one object's instance.
function cheri_jni_object_entry
  load_thread_calls %rax
  test %rax, %rax
  jz cheri_jni_slow_entry
  mov TARGET_VERSION(%r10), %r11          // Only this thread can open its fast path, or lead it elsewhere.
  mov (%r11), %r11
  cmp %r11, FAST_PATH_VERSION(%rax)
  jne cheri_jni_slow_entry
  push %r10                               // rsp is now aligned for a call.
  .cfi_adjust_cfa_offset 8
  push_arguments
  call cheri_jni_is_last_object           // Of the JNIEnv and the receiver. Runs no Java code, and never throws.
  load_words %rsp, ARGUMENTS_INTEGERS, INTEGER_REGISTERS
  load_words %rsp, ARGUMENTS_FLOATS, FLOAT_REGISTERS
  add $(ARGUMENTS_SIZE), %rsp
  pop %r10
  .cfi_def_cfa_offset 8
  test %al, %al
  jz cheri_jni_slow_entry
  jmp cheri_jni_native_entry
end cheri_jni_object_entry

// The rest of the fast path, for a translated sandbox: see binary/translated/fast_path.h. Registers as at .Lturn_back.
function cheri_jni_translated_entry
  mov TARGET_INDEX(%r10), %r11            // As EntryTable::find.
  cmp FAST_PATH_FUNCTION_COUNT(%rax), %r11
  jae .Lturn_back
  mov FAST_PATH_FUNCTIONS(%rax), %rdi
  mov (%rdi, %r11, 8), %rdi
  sub $1, %rdi                            // rdi: the function.
  jc .Lno_function
  set_guest_thread %rax, 1, GUEST_RUNNING // Before the flags are read: whoever sets one sees this call, or is seen.
  test_flag l, TRANSLATED_ATTENTION, %rax, .Lwithdraw
  test_flag b, TRANSLATED_HAS_SHADOW_COPIES, %rax, .Lwithdraw
  test_flag b, TRANSLATED_HAS_LOST_FILE, %rax, .Lwithdraw

  count_call_and_seal_receiver
  narrow_parameters INTEGER_REGISTERS
  testb $(~RESULT_IS_REFERENCE & 0xff), TARGET_REFERENCES(%r10)
  jnz .Lseal_for_guest
.Lsealed_for_guest:
  mov %r11, FAST_PATH_HANDLE_COUNTER(%rax)
  cmpq $0, TARGET_FLOAT_MASKS(%r10)
  jne .Lnarrow_floats
  .irp register, FLOAT_REGISTERS
  xorps \register, \register
  .endr
.Lnarrowed:
  push %r10                               // Three words, so that rsp is aligned for a call.
  push %rax
  push %rax
  .cfi_adjust_cfa_offset 24
  mov %rdi, %r10
  mov FAST_PATH_ENVIRONMENT(%rax), %rdi
  mov TRANSLATED_STACK(%rax), %r11
  mov TRANSLATED_RUN(%rax), %rax
  call cheri_jni_translated_call_in_registers
  pop %rdi
  pop %rdi                                // rdi: the ThreadCalls. r10: the FastPathTarget.
  pop %r10
  .cfi_adjust_cfa_offset -24
  mov %eax, %ecx
  mov TRANSLATED_RUN(%rdi), %rdx
  mov RUN_INTEGER_RESULT(%rdx), %rax
  movq RUN_FLOAT_RESULT(%rdx), %xmm0
  cmpb $0, RUN_HAS_LEFT(%rdx)             // If it has not, it has returned.
  jne .Lguest_has_left
  testb $(RESULT_IS_REFERENCE), TARGET_REFERENCES(%r10)
  jnz .Lfinish
  set_guest_thread %rdi, 0, GUEST_OUTSIDE
  test_flag l, TRANSLATED_ATTENTION, %rdi, .Lfinish
  test_flag b, TRANSLATED_HAS_SHADOW_COPIES, %rdi, .Lfinish
  test_version .Lfinish
  movq $0, FAST_PATH_PLACE(%rdi)          // As Presence::leave.
  ret

.Lguest_has_left:
  mov %cl, TRANSLATED_HAS_RETURNED(%rdi)
  jmp .Lfinish

.Lseal_for_guest:
  seal_parameters INTEGER_REGISTERS
  jmp .Lsealed_for_guest

.Lnarrow_floats:
  .set .Lmask, TARGET_FLOAT_MASKS
  .irp register, FLOAT_REGISTERS
  movq .Lmask(%r10), %xmm8
  andps %xmm8, \register
  .set .Lmask, .Lmask + 8
  .endr
  jmp .Lnarrowed

.Lwithdraw:
  set_guest_thread %rax, 0, GUEST_OUTSIDE
.Lno_function:
  mov FAST_PATH_ENV(%rax), %rdi
  jmp .Lturn_back
end cheri_jni_translated_entry

// Registers as for cheri_jni_native_entry. Leaves everything to C++.
function cheri_jni_slow_entry
  dispatch_to cheri_jni_dispatch
end cheri_jni_slow_entry

// Never run here, only copied. r10 carries no argument in a C call.
  .section .rodata
  .globl cheri_jni_stub_template
  .hidden cheri_jni_stub_template
  .balign 16
cheri_jni_stub_template:
0:
  mov 0b + STUB_CONTEXT(%rip), %r10
  jmp *0b + STUB_TARGET(%rip)
  .org 0b + STUB_SIZE, 0xCC
