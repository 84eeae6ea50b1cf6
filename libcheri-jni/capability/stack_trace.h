// The C frames of a stopped call.
#pragma once

#include <cstdint>
#include <vector>

#include "libcheri-jni/capability/image.h"
#include "libcheri-jni/fault.h"

namespace cheri_jni::capability {

struct Registers {
  std::uintptr_t instruction;  // Any byte of the instruction that was running.
  std::uintptr_t stack;
  std::uintptr_t frame;
};

// Reads only the stack from `registers.stack` up to `stack_end`, whatever the image's tables say.
std::vector<NativeFrame> trace_stack(const Image& image, Registers registers, std::uintptr_t stack_end);

}  // namespace cheri_jni::capability
