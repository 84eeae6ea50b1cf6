// What the pointers of one call name: the objects of its instance, and those of its thread.
#pragma once

#include "libcheri-jni/capability/instance.h"
#include "libcheri-jni/capability/threads/context.h"

namespace cheri_jni::capability {

struct AddressSpace {
  [[nodiscard]] Capability capability_of(Word pointer) const {
    return is_thread_pointer(pointer) ? context->capability_of(pointer) : instance.capability_of(pointer);
  }

  [[nodiscard]] Object describe(Word pointer) const {
    if (is_thread_pointer(pointer)) {
      return context->describe(pointer);
    }
    return instance.globals().contains(pointer) ? instance.globals().describe(pointer)
                                                : instance.heap().describe(pointer);
  }

  CapabilityInstance& instance;
  Context* context = nullptr;  // Set as the call enters.
};

}  // namespace cheri_jni::capability
