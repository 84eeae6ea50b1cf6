// Moving a primitive array's elements between the Java heap and memory that a sandbox may be changing meanwhile.
// `array` has this element type, and the range is within it.
#pragma once

#include <jni.h>

#include <cstddef>

#include "jvm/boundary/classes/descriptor.h"
#include "libcheri-jni/shared.h"

namespace cheri_jni::boundary {

// These two never allocate or block. Given a range outside the array, they throw in Java and touch no memory.
void read_elements(JNIEnv* env, jarray array, Type element, jsize start, jsize count, std::byte* to);
void write_elements(JNIEnv* env, jarray array, Type element, jsize start, jsize count, const std::byte* from);

// Copies only the blocks that differ. Where `to` held much the same before, it stays in another core's cache.
void refresh(SharedBytes to, const std::byte* from);

// As read_elements for a whole array, by way of `refresh`.
void refresh_elements(JNIEnv* env, jarray array, Type element, SharedBytes to);

// Writes only the bytes of `current` that differ from `original`, and updates that, because other threads may be
// writing the rest of the array. Both stand for its bytes from `start` on.
void write_changes(JNIEnv* env, jarray array, Type element, std::size_t start, SharedBytes current,
                   std::byte* original);

// The other way: stores in `current` only the bytes in which the array differs from `original`, and updates that.
void read_changes(JNIEnv* env, jarray array, std::size_t start, SharedBytes current, std::byte* original);

// Overwrites the start of an array with bytes that need not end with a whole element.
void write_bytes(JNIEnv* env, jarray array, Type element, SharedBytes from);

}  // namespace cheri_jni::boundary
