// The parts of JNI and JVMTI that differ between JDKs. This is built with the oldest JDK's headers, so what is newer is
// given by number.
#pragma once

#include <jni.h>
#include <jvmti.h>

#include <cstddef>

namespace cheri_jni::jdk {

// What GetVersion gives. Set before the first sandbox loads.
inline jint jni_version;

// Places in JNI's function table.
inline constexpr std::size_t kIsVirtualThreadIndex = 234;
inline constexpr std::size_t kGetStringUtfLengthAsLongIndex = 235;
inline constexpr std::size_t kJniFunctionCount = 236;

// Under any other version HotSpot ignores the rest of JavaVMAttachArgs, which may then be rubbish.
bool reads_attach_arguments(jint version);

bool is_virtual_thread(JNIEnv* env, jobject thread);

// Makes sure that `at_end`, which must always be the same, runs when the current thread ends. It then runs for every
// other thread of that kind too, platform or virtual, which slows their ends a little.
void watch_thread_end(JNIEnv* env, jvmtiEventThreadEnd at_end);

}  // namespace cheri_jni::jdk
