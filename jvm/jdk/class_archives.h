// Class-data sharing and the AOT cache. HotSpot shows the agent each class that it takes from an archive, with the
// bytes from its jar, and refuses an archive of linked classes, which it could not show. So no check depends on this
// file.
#pragma once

#include <jni.h>

#include <string>

namespace cheri_jni::jdk {

// Whether this JVM reads or records an archive of an application's. One of those fits only the boot class path that it
// was made with, so the agent must not add to that.
bool has_own_class_archive();

// Gives the boot loader every class of `jar`, which must not be compressed. Throws SetupError.
void define_boot_classes(JNIEnv* env, const std::string& jar);

// HotSpot writes no archive while it has an agent. If our `java` has asked for one in its place, and it is not the one
// in use, this has a second JVM write it, which runs none of the application. Throws SetupError.
void write_class_archive(JNIEnv* env);

}  // namespace cheri_jni::jdk
