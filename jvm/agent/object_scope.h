// The sandboxes that belong to Java objects, which they find by a JVMTI tag.
#pragma once

#include <jni.h>

#include <functional>

#include "jvm/agent/seat.h"

namespace cheri_jni::agent {

// From Agent_OnLoad.
void prepare_object_scope();

// The seat lives at least until this native method returns.
Seat& seat_of_object(JNIEnv* env, jobject owner, Sandbox& sandbox);

// Buries the object's cells.
void close_object(jobject owner);

// Buries the cells of objects that have been collected.
void close_collected_objects();

// For a sandbox class at its limit, which the Java heap may be in no hurry to relieve. Collects garbage, if any object
// has a sandbox, and says whether `enough` came true.
bool collect_objects_until(JNIEnv* env, const std::function<bool()>& enough);

}  // namespace cheri_jni::agent
