#include "jvm/agent/annotations/guard_field.h"

#include <span>
#include <string_view>

namespace cheri_jni::agent {

jfieldID find_guard_field(jvmtiEnv* jvmti, jclass prepared) {
  jint count = 0;
  jfieldID* fields = nullptr;
  if (jvmti->GetClassFields(prepared, &count, &fields) != JVMTI_ERROR_NONE) {
    return nullptr;
  }
  jfieldID found = nullptr;
  for (jfieldID field : std::span(fields, count)) {
    char* name = nullptr;
    if (jvmti->GetFieldName(prepared, field, &name, nullptr, nullptr) == JVMTI_ERROR_NONE) {
      found = std::string_view(name) == "$cheriJniBound" ? field : found;
      jvmti->Deallocate(reinterpret_cast<unsigned char*>(name));
    }
  }
  jvmti->Deallocate(reinterpret_cast<unsigned char*>(fields));
  return found;
}

}  // namespace cheri_jni::agent
