// JNI calls that are served before a sandbox makes them. They go through the usual checks.
#include "jvm/boundary/call/call.h"
#include "jvm/boundary/functions/function_table.h"

namespace cheri_jni::boundary {

// Fields and elements are not foreseen: another thread could change one, and tell the library so before it asks.
std::optional<Word> Call::prefetch(Word operation, Word argument) {
  const Word index = operation - CHERI_JNI_ENV_FUNCTION;
  const bool is_constant = index == CHERI_JNI_SLOT(GetArrayLength).index ||
                           index == CHERI_JNI_SLOT(GetStringLength).index ||
                           index == CHERI_JNI_SLOT(GetDirectBufferCapacity).index;
  if (!is_constant || thread_.locals.find(argument) == nullptr) {
    return std::nullopt;
  }
  try {
    return serve(*guest_, operation, {argument});
  } catch (const Fault&) {
    return std::nullopt;  // The sandbox has done nothing wrong yet.
  }
}

}  // namespace cheri_jni::boundary
