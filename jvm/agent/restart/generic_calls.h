// A library such as JNA calls any C function through a few generic native methods. What gives or takes a number there
// is the wrapper: the Java method that stands for the function.
#pragma once

#include <jni.h>

#include <optional>
#include <vector>

#include "jvm/agent/restart/call_arguments.h"

namespace cheri_jni::agent {

// Its profile has initialisers, which find the functions, and it is named "invoke..." or "call...".
bool is_generic(const BoundMethod& method);

// For a thread that is in a generic method: its innermost caller outside the JDK and the profile's packages, or null.
jmethodID find_wrapper(JNIEnv* env, const BoundMethod& method);

// A value for each parameter, or nothing if that is no integer. For a generic method, the elements of its Object[] if
// it has one, unboxed. A wrapper's arguments are the last of these. Throws JavaThrew.
std::vector<std::optional<jlong>> integer_arguments(JNIEnv* env, const BoundMethod& method, CallArguments& arguments);

// The long fields of that array's elements, where the function's pointer arguments are.
std::vector<Word> wrapped_longs(JNIEnv* env, const BoundMethod& method, CallArguments& arguments);

}  // namespace cheri_jni::agent
