// The instances that belong to Java objects. Each object leads to its own by a JVMTI tag.
#pragma once

#include <jni.h>

#include "jvm/agent/lifecycle/instance_holder.h"

namespace cheri_jni::agent {

// From Agent_OnLoad.
void prepare_object_scope();

// The holder lives at least until this native method returns.
InstanceHolder& holder_of_object(JNIEnv* env, jobject owner, SandboxBase& sandbox);

// A thread remembers the last object that it called. These say whether that is `owner`, and whether `holder` is that of
// the first sandbox that it called.
[[nodiscard]] bool is_last_object(JNIEnv* env, jobject owner);
[[nodiscard]] bool is_last_objects(const InstanceHolder& holder);

// Retires the object's instances, and finishes and frees those that no call is in.
void close_object(JNIEnv* env, jobject owner);

// Retires the instances of objects that have been collected.
void close_collected_objects();

void retire_objects_of(const SandboxBase& sandbox);

[[nodiscard]] bool any_object_has_holders();

}  // namespace cheri_jni::agent
