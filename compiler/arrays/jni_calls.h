// Recognises calls of JNI's functions in optimised code.
#pragma once

#include "compiler/ir/llvm.h"

namespace cheri_jni::compiler {

// A call of the form (*env)->name(env, ...).
struct JniCall {
  Function* function = nullptr;  // In the sandbox's table.
  std::uint64_t index = 0;

  [[nodiscard]] StringRef name() const { return function->getName().split('.').first; }
  [[nodiscard]] bool is(StringRef start, StringRef end) const {
    return function != nullptr && name().starts_with(start) && name().ends_with(end);
  }
  [[nodiscard]] bool gets_elements() const { return is("Get", "ArrayElements"); }
  [[nodiscard]] bool releases_elements() const { return is("Release", "ArrayElements"); }
  [[nodiscard]] bool reads_array() const {
    return gets_elements() || is("Get", "ArrayRegion") || is("Get", "ArrayCritical");
  }
  [[nodiscard]] bool only_reads_memory() const { return is("Set", "ArrayRegion") || is("NewString", ""); }

  // Whether it runs none of the application's code, and tells no other thread anything.
  [[nodiscard]] bool is_quiet() const {
    static constexpr StringLiteral kOthers[] = {
        "DeleteLocalRef", "EnsureLocalCapacity", "ExceptionCheck", "ExceptionOccurred", "GetArrayLength",
        "GetObjectClass", "IsInstanceOf",        "IsSameObject",   "NewLocalRef",       "GetObjectArrayElement"};
    return function != nullptr && (reads_array() || only_reads_memory() || is("Release", "") || is("GetString", "") ||
                                   is("GetDirectBuffer", "") || is("Get", "Field") ||
                                   (is("New", "Array") && name() != "NewObjectArray") || is_contained(kOthers, name()));
  }
};

using JniCalls = MapVector<const CallInst*, JniCall>;

// The calls that look like JNI's. `table` is the sandbox's JNINativeInterface_.
JniCalls find_jni_calls(Function& function, GlobalVariable& table);

// The values that phis choose between.
SmallVector<const Value*> sources_of(const Value* value);

}  // namespace cheri_jni::compiler
