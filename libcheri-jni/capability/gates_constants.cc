// The numbers that gates.S is assembled with.
#include "libcheri-jni/arch/assembly_constants.h"
#include "libcheri-jni/capability/threads/thread.h"

namespace cheri_jni::capability {

static_assert(offsetof(Thread, block) == 0);

CHERI_JNI_ASSEMBLY_CONSTANTS {
  CHERI_JNI_DEFINE(THREAD_DATA_STACK_TOP, offsetof(Thread, block.data_stack_top));
  CHERI_JNI_DEFINE(THREAD_SCRATCH, offsetof(Thread, block.scratch));
  CHERI_JNI_DEFINE(THREAD_SCRATCH_SIZE, sizeof(abi::ThreadBlock::scratch));
  CHERI_JNI_DEFINE(THREAD_PLACE, offsetof(Thread, presence.place));
  CHERI_JNI_DEFINE(THREAD_SERIAL, offsetof(Thread, presence.serial));
  CHERI_JNI_DEFINE(THREAD_GATE, offsetof(Thread, call));
  CHERI_JNI_DEFINE(THREAD_COPY_STACK, offsetof(Thread, copy_stack));
  CHERI_JNI_DEFINE(THREAD_IS_AWAITED, offsetof(Thread, is_awaited));
  CHERI_JNI_DEFINE(THREAD_OUTERMOST_OWNER, offsetof(Thread, outermost_owner));
}

}  // namespace cheri_jni::capability
