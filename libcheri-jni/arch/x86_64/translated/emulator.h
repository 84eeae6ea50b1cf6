// The host's work on a stopped guest's instruction: doing what is not translated, and explaining a fault.
#pragma once

#include <optional>

#include "libcheri-jni/arch/x86_64/translated/guest_memory.h"
#include "libcheri-jni/arch/x86_64/translated/machine.h"

namespace cheri_jni::translator {

// Does the instruction at rip, or gives its fault.
std::optional<Fault> emulate(Run& run, const GuestMemory& memory);

// The address that the guest meant, where the kernel saw `masked`.
std::uint64_t address_meant(const Run& run, const GuestMemory& memory, std::uint64_t masked);

}  // namespace cheri_jni::translator
