// The numbers that native_entry.S is assembled with.
#include "jvm/agent/dispatch/fast_path.h"
#include "libcheri-jni/arch/assembly_constants.h"
#include "libcheri-jni/arch/native_entry.h"
#include "libcheri-jni/binary/translated/guest_threads.h"

#pragma clang diagnostic ignored "-Winvalid-offsetof"  // ThreadCalls has a unique_ptr, but nothing virtual.

namespace cheri_jni::agent {

CHERI_JNI_ASSEMBLY_CONSTANTS {
  CHERI_JNI_DEFINE(STUB_SIZE, arch::kStubSize);
  CHERI_JNI_DEFINE(STUB_CONTEXT, arch::kStubPageSize + offsetof(arch::StubWords, context));
  CHERI_JNI_DEFINE(STUB_TARGET, arch::kStubPageSize + offsetof(arch::StubWords, target));

  CHERI_JNI_DEFINE(HANDLE_ROTATION, boundary::HandleBatch::kRotation);
  CHERI_JNI_DEFINE(RECEIVER_INDEX, boundary::FastCall::kReceiverIndex);
  CHERI_JNI_DEFINE(RESULT_IS_REFERENCE, boundary::FastCall::kResultIsReference);

  CHERI_JNI_DEFINE(TARGET_VERSION, offsetof(FastPathTarget, version));
  CHERI_JNI_DEFINE(TARGET_FUNCTION, offsetof(FastPathTarget, function));
  CHERI_JNI_DEFINE(TARGET_METHOD, offsetof(FastPathTarget, method));
  CHERI_JNI_DEFINE(TARGET_REFERENCES, offsetof(FastPathTarget, references));
  CHERI_JNI_DEFINE(TARGET_INDEX, offsetof(FastPathTarget, index));
  CHERI_JNI_DEFINE(TARGET_NARROWINGS, offsetof(FastPathTarget, narrowings));
  CHERI_JNI_DEFINE(TARGET_FLOAT_MASKS, offsetof(FastPathTarget, float_masks));

  using Narrowing = boundary::DescribedMethod::Narrowing;
  CHERI_JNI_DEFINE(NARROWING_SIZE, sizeof(Narrowing));
  CHERI_JNI_DEFINE(NARROWING_MASK, offsetof(Narrowing, mask));
  CHERI_JNI_DEFINE(NARROWING_SIGN, offsetof(Narrowing, sign));

  CHERI_JNI_DEFINE(FAST_PATH_VERSION, offsetof(ThreadCalls, fast_path.version));
  CHERI_JNI_DEFINE(FAST_PATH_SANDBOX_VERSION, offsetof(ThreadCalls, fast_path.sandbox_version));
  CHERI_JNI_DEFINE(FAST_PATH_INSTANCE, offsetof(ThreadCalls, fast_path.instance));
  CHERI_JNI_DEFINE(FAST_PATH_ENV, offsetof(ThreadCalls, fast_path.env));
  CHERI_JNI_DEFINE(FAST_PATH_STACK_FLOOR, offsetof(ThreadCalls, fast_path.stack_floor));
  CHERI_JNI_DEFINE(FAST_PATH_COUNT, offsetof(ThreadCalls, fast_path.count));
  CHERI_JNI_DEFINE(FAST_PATH_HANDLE_COUNTER, offsetof(ThreadCalls, fast_path.call.handles.counter));
  CHERI_JNI_DEFINE(FAST_PATH_HANDLE_STRIDE, offsetof(ThreadCalls, fast_path.call.handles.stride));
  CHERI_JNI_DEFINE(FAST_PATH_CALLS_LEFT, offsetof(ThreadCalls, fast_path.call.calls_left));
  CHERI_JNI_DEFINE(FAST_PATH_ENVIRONMENT, offsetof(ThreadCalls, fast_path.call.environment));
  CHERI_JNI_DEFINE(FAST_PATH_METHOD, offsetof(ThreadCalls, fast_path.call.method));
  CHERI_JNI_DEFINE(FAST_PATH_REFERENCES, offsetof(ThreadCalls, fast_path.call.references));
  CHERI_JNI_DEFINE(FAST_PATH_PLACE, offsetof(ThreadCalls, fast_path.record.presence.place));
  CHERI_JNI_DEFINE(FAST_PATH_SERIAL, offsetof(ThreadCalls, fast_path.record.presence.serial));
  CHERI_JNI_DEFINE(FAST_PATH_FUNCTIONS, offsetof(ThreadCalls, fast_path.functions));
  CHERI_JNI_DEFINE(FAST_PATH_FUNCTION_COUNT, offsetof(ThreadCalls, fast_path.function_count));

  CHERI_JNI_DEFINE(TRANSLATED_RUN, offsetof(ThreadCalls, fast_path.translated.run));
  CHERI_JNI_DEFINE(TRANSLATED_THREAD, offsetof(ThreadCalls, fast_path.translated.thread));
  CHERI_JNI_DEFINE(TRANSLATED_STACK, offsetof(ThreadCalls, fast_path.translated.stack));
  CHERI_JNI_DEFINE(TRANSLATED_ATTENTION, offsetof(ThreadCalls, fast_path.translated.attention));
  CHERI_JNI_DEFINE(TRANSLATED_HAS_SHADOW_COPIES, offsetof(ThreadCalls, fast_path.translated.has_shadow_copies));
  CHERI_JNI_DEFINE(TRANSLATED_HAS_LOST_FILE, offsetof(ThreadCalls, fast_path.translated.has_lost_file));
  CHERI_JNI_DEFINE(TRANSLATED_HAS_RETURNED, offsetof(ThreadCalls, fast_path.translated.has_returned));

  using binary::translated::GuestThread;
  CHERI_JNI_DEFINE(GUEST_THREAD_STATE, offsetof(GuestThread, state));
  CHERI_JNI_DEFINE(GUEST_THREAD_DEPTH, offsetof(GuestThread, depth));
  CHERI_JNI_DEFINE(GUEST_THREAD_CALLS, offsetof(GuestThread, calls));
  CHERI_JNI_DEFINE(GUEST_OUTSIDE, GuestThread::State::kOutside);
  CHERI_JNI_DEFINE(GUEST_RUNNING, GuestThread::State::kRunning);
  static_assert(sizeof(GuestThread::state) == 1 && sizeof(GuestThread::depth) == 4 && sizeof(GuestThread::calls) == 4);

  CHERI_JNI_DEFINE(RUN_INTEGER_RESULT, offsetof(translator::RunState, registers.general));
  CHERI_JNI_DEFINE(RUN_FLOAT_RESULT, offsetof(translator::RunState, vectors.low));
  CHERI_JNI_DEFINE(RUN_HAS_LEFT, offsetof(translator::RunState, has_left));
}

}  // namespace cheri_jni::agent
