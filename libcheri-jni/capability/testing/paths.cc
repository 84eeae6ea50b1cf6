#include "libcheri-jni/capability/testing/paths.h"

namespace cheri_jni::capability::testing {

const char* const kProbePath = CHERI_JNI_TOOLS "/tests/runtime/probe.sandbox";
const char* const kProbeSourcePath = CHERI_JNI_SOURCE "/libcheri-jni/capability/testing/probe.c";

}  // namespace cheri_jni::capability::testing
