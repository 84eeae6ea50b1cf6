// Where the tests find probe.c, and its sandbox class.
#pragma once

namespace cheri_jni::capability::testing {

extern const char* const kProbePath;
extern const char* const kProbeSourcePath;

}  // namespace cheri_jni::capability::testing
