// The sandboxes that belong to Java objects, which they find by a JVMTI tag.
#pragma once

#include <jni.h>

#include "jvm/agent/seat.h"

namespace cheri_jni::agent {

// From Agent_OnLoad.
void prepare_object_scope();

// The seat lives at least until this native method returns.
Seat& seat_of_object(JNIEnv* env, jobject owner, Sandbox& sandbox);

// Buries the object's cells, and finishes and frees those that no call is in.
void close_object(JNIEnv* env, jobject owner);

// Buries the cells of objects that have been collected.
void close_collected_objects();

[[nodiscard]] bool any_object_has_seats();

}  // namespace cheri_jni::agent
