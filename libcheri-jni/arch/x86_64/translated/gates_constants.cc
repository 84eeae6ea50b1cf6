// The numbers that translated_gates.S is assembled with.
#include "libcheri-jni/arch/x86_64/assembly_constants.h"
#include "libcheri-jni/arch/x86_64/translated/state.h"

namespace cheri_jni::translator {

CHERI_JNI_ASSEMBLY_CONSTANTS {
  CHERI_JNI_DEFINE(SLOT_HOMES, offsetof(Slots, homes));
  CHERI_JNI_DEFINE(SLOT_FS_BASE, offsetof(Slots, fs_base));
  CHERI_JNI_DEFINE(SLOT_GS_BASE, offsetof(Slots, gs_base));
  CHERI_JNI_DEFINE(SLOT_BASE, offsetof(Slots, base));
  CHERI_JNI_DEFINE(SLOT_MASK, offsetof(Slots, mask));
  CHERI_JNI_DEFINE(SLOT_TABLE, offsetof(Slots, table));
  CHERI_JNI_DEFINE(SLOT_FPU_GATE, offsetof(Slots, x87_gate));
  CHERI_JNI_DEFINE(SLOT_THREAD, offsetof(Slots, thread));
  CHERI_JNI_DEFINE(SLOT_RUN, offsetof(Slots, run));
  CHERI_JNI_DEFINE(SLOT_HOST_STACK, offsetof(Slots, host_stack));
  CHERI_JNI_DEFINE(SLOT_HOST_GS, offsetof(Slots, host_gs));
  CHERI_JNI_DEFINE(SLOT_LAST_BASE, offsetof(Slots, last_base));
  CHERI_JNI_DEFINE(SLOT_HOST_MXCSR, offsetof(Slots, host_mxcsr));
  CHERI_JNI_DEFINE(SLOT_HOST_FPU_CONTROL, offsetof(Slots, host_x87_control));

  CHERI_JNI_DEFINE(THREAD_FS_BASE, offsetof(ThreadState, fs_base));
  CHERI_JNI_DEFINE(THREAD_USES_GS, offsetof(ThreadState, uses_gs));
  CHERI_JNI_DEFINE(THREAD_GS_BASE, offsetof(ThreadState, gs_base));
  CHERI_JNI_DEFINE(THREAD_BASE, offsetof(ThreadState, base));
  CHERI_JNI_DEFINE(THREAD_MASK, offsetof(ThreadState, mask));
  CHERI_JNI_DEFINE(THREAD_TABLE, offsetof(ThreadState, table));
  CHERI_JNI_DEFINE(THREAD_RETURN_ADDRESS, offsetof(ThreadState, return_address));
  CHERI_JNI_DEFINE(THREAD_CALL_STACK, offsetof(ThreadState, call_stack));
  CHERI_JNI_DEFINE(THREAD_EMPTY_CALL_STACK, offsetof(ThreadState, empty_call_stack));
  CHERI_JNI_DEFINE(THREAD_ATTENTION, offsetof(ThreadState, attention));
  CHERI_JNI_DEFINE(THREAD_IS_IN_GUEST, offsetof(ThreadState, is_in_guest));
  CHERI_JNI_DEFINE(THREAD_WANTS_FPU, offsetof(ThreadState, wants_x87));
  CHERI_JNI_DEFINE(THREAD_FLOATING, offsetof(ThreadState, floating));
  CHERI_JNI_DEFINE(THREAD_MXCSR, offsetof(ThreadState, floating.mxcsr));

  CHERI_JNI_DEFINE(RUN_GENERAL, offsetof(RunState, registers.general));
  CHERI_JNI_DEFINE(RUN_RIP, offsetof(RunState, registers.rip));
  CHERI_JNI_DEFINE(RUN_FLAGS, offsetof(RunState, registers.flags));
  CHERI_JNI_DEFINE(RUN_LOW, offsetof(RunState, vectors.low));
  CHERI_JNI_DEFINE(RUN_HIGH, offsetof(RunState, vectors.high));
  CHERI_JNI_DEFINE(RUN_THREAD, offsetof(RunState, thread_state));

  CHERI_JNI_DEFINE(EXIT_MISS, Exit::kMiss);
  CHERI_JNI_DEFINE(EXIT_RESUME, Exit::kResume);
  CHERI_JNI_DEFINE(EXIT_SYSTEM_CALL, Exit::kSystemCall);
  CHERI_JNI_DEFINE(EXIT_HOST_CALL, Exit::kHostCall);
  CHERI_JNI_DEFINE(EXIT_EMULATE, Exit::kEmulate);
  CHERI_JNI_DEFINE(EXIT_CHANGED_CODE, Exit::kChangedCode);
  CHERI_JNI_DEFINE(EXIT_NEEDS_FPU, Exit::kNeedsX87);
  CHERI_JNI_DEFINE(EXIT_FAULT, Exit::kFault);
  CHERI_JNI_DEFINE(NEXT_CLEAR_VECTORS, kLookUpWithClearVectors);
  CHERI_JNI_DEFINE(NEXT_WITH_VECTORS, kLookUpWithVectors);
  CHERI_JNI_DEFINE(CALL_STACK_SIZE, kCallStackSize);
  CHERI_JNI_DEFINE(LOADED_FLAGS, kLoadedFlags);
}

}  // namespace cheri_jni::translator
