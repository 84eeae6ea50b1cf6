// What the agent must know to put the JDK's own libraries into sandboxes. The rest is in java/java/cherijni/jdk/.
#pragma once

#include <jni.h>

#include <string_view>

#include "libcheri-jni/abi/arguments.h"

namespace cheri_jni::jdk {

// Says whether a call is the JVM's own business, and goes straight to the function in the JVM. Runs no Java code.
using OwnCallTest = bool (*)(const abi::Arguments& arguments);

// For a function that is otherwise confined. Null if no call of it is.
OwnCallTest own_call_test(std::string_view symbol);

// Whether this thread is reading an archive for a class loader. Runs no Java code.
bool is_reading_class_path(JNIEnv* env);

// As the JDK loads a library that is to be confined. Has its Java call it through JNI alone. Throws JavaThrew.
void prefer_jni(JNIEnv* env, std::string_view library);

}  // namespace cheri_jni::jdk
