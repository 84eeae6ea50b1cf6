// The operations of abi/operations.h that the runtime serves itself. Every word is hostile.
#pragma once

#include "libcheri-jni/capability/capability_guest.h"

namespace cheri_jni::capability {

// Throws Fault.
Word serve_operation(CapabilityGuest& guest, Host& host, Word operation, const HostArguments& words);

// Gives null for a size that no object can have, as C expects of a size computed from bad input. Throws Fault.
Word allocate(CapabilityInstance& instance, Word size, Kind kind, bool zeroed);

}  // namespace cheri_jni::capability
