// JNI calls that are served before a sandbox makes them, or long after. They go through the usual checks.
#include "jvm/boundary/call.h"
#include "jvm/boundary/function_table.h"

namespace cheri_jni::boundary {

// Fields and elements are not foreseen: another thread could change one, and tell the library so before it asks.
std::optional<Word> Call::foresee(Word operation, Word argument) {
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

// The sandbox may well have deleted a reference before Java revoked it.
void Call::serve_postponed(Guest& guest, Word operation, Word argument) {
  try {
    serve(guest, operation, {argument});
  } catch (const Fault&) {
    const Local* local = thread_.locals.find(argument);
    if (operation != CHERI_JNI_ENV_FUNCTION + CHERI_JNI_SLOT(DeleteLocalRef).index || local == nullptr ||
        local->epoch == realm_.quota.epoch()) {
      throw;
    }
  }
}

}  // namespace cheri_jni::boundary
