// The sandbox's side of the foreign-function API. Java reaches it through ordinary native methods, which
// jvm/jdk/java/java/cherijni/GuestRuntime.java makes, so a sandbox gains nothing by changing this code.
#pragma once

#include <jni.h>
#include <stdint.h>

#include "libcheri-jni/abi/foreign.h"

// Each is a static native method, so it first takes a JNIEnv and a class.
#define FOREIGN(result, name, ...) JNIEXPORT result cheri_jni_foreign_##name(JNIEnv* env, jclass type, ##__VA_ARGS__)

// The results of cheri_jni_foreign_call are the frame's, errno, and then a structure that is returned in memory. Each
// of the first five has a bit in `wanted`, and is otherwise 0.
enum { ERRNO_RESULT = 4, STRUCTURE_RESULT = 5, HAS_32_BITS = 1 << 5 };

uint64_t __cheri_jni_host_call(uint64_t operation, uint64_t first, uint64_t second, uint64_t third, uint64_t fourth,
                               uint64_t fifth);

// Each kind of sandbox defines the next two, its SIMPLE_CALLS, and cheri_jni_foreign_stubs, which gives the first
// upcall stub.

// Makes the call that `frame` describes, and gives errno.
int __cheri_jni_invoke(uint64_t function, struct cheri_jni_call_frame* frame, uint64_t stack_words);

uint64_t __cheri_jni_find(const char* name);

// For the stubs.
void __cheri_jni_upcall(uint64_t number, struct cheri_jni_call_frame* frame);

// Downcalls that have only integers and pointers. `invoke` takes the function and six arguments.
// NOLINTBEGIN(bugprone-macro-parentheses): `result` is a type.
#define SIMPLE_CALLS_GIVING(name, result, invoke)                                                   \
  FOREIGN(result, name##_3, jlong function, jlong a, jlong b, jlong c) {                            \
    return (result)invoke(function, a, b, c, 0, 0, 0);                                              \
  }                                                                                                 \
  FOREIGN(result, name##_6, jlong function, jlong a, jlong b, jlong c, jlong d, jlong e, jlong f) { \
    return (result)invoke(function, a, b, c, d, e, f);                                              \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define SIMPLE_CALLS(invoke) SIMPLE_CALLS_GIVING(int, jint, invoke) SIMPLE_CALLS_GIVING(long, jlong, invoke)
