// How the agent tells the boundary where a sandbox's upcalls go.
#pragma once

#include <jni.h>

#include "jvm/boundary/boundary.h"

namespace cheri_jni::boundary {

// Gives a local reference to the ForeignSandbox of that delegate's sandbox, or null.
using FindUpcalls = jobject (*)(JNIEnv* env, const Delegate& delegate);
void set_upcall_finder(FindUpcalls find);

}  // namespace cheri_jni::boundary
