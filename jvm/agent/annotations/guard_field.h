// Our javac plug-in makes a class with @Sandbox methods fail to initialise, unless an agent has set a field of it.
#pragma once

#include <jvmti.h>

namespace cheri_jni::agent {

// Of a prepared class. Null if it was compiled without the plug-in. Does not initialise the class.
jfieldID find_guard_field(jvmtiEnv* jvmti, jclass prepared);

}  // namespace cheri_jni::agent
