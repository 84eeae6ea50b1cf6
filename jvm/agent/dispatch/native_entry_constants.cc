// The numbers that native_entry.S is assembled with.
#include "jvm/agent/dispatch/fast_path.h"
#include "libcheri-jni/arch/assembly_constants.h"
#include "libcheri-jni/arch/native_entry.h"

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

  CHERI_JNI_DEFINE(FAST_PATH_VERSION, offsetof(ThreadCalls, fast_path.version));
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
}

}  // namespace cheri_jni::agent
