// Under learn=, finds the classes in other jars that exchange raw addresses with a library.
#pragma once

#include <jni.h>

#include <memory>

#include "jvm/agent/annotations/class_file.h"
#include "jvm/agent/half/java_half.h"

namespace cheri_jni::agent {

// For each class that loads.
void note_references(const ClassOutline& outline);

// These do nothing unless `half` is watched. They may run Java code, and throw JavaThrew or Fault.

// It is about to use this address. If that is a sandbox's, it joins that sandbox's half.
void join_half_at(JNIEnv* env, const std::shared_ptr<JavaHalf>& half, Word address);

// It is about to allocate or to take a buffer's address, so this is the last moment to decide who will see that memory.
// It joins a half that one of the calling classes is in, or names.
void join_half_of_callers(JNIEnv* env, const std::shared_ptr<JavaHalf>& half);

}  // namespace cheri_jni::agent
