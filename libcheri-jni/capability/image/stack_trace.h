// The C frames of a stopped call.
#pragma once

#include <cstdint>
#include <vector>

#include "libcheri-jni/arch/registers.h"
#include "libcheri-jni/capability/image/image.h"
#include "libcheri-jni/fault.h"

namespace cheri_jni::capability {

// Reads only the stack from `registers.stack` up to `stack_end`, whatever the image's tables say.
std::vector<NativeFrame> trace_stack(const Image& image, arch::Registers registers, std::uintptr_t stack_end);

}  // namespace cheri_jni::capability
