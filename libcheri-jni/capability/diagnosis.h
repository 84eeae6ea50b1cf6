// Saying what went wrong. Nothing here decides whether something is allowed: that check has already failed.
#pragma once

#include <string>

#include "libcheri-jni/abi/thread_block.h"
#include "libcheri-jni/capability/address_space.h"
#include "libcheri-jni/fault.h"

namespace cheri_jni::capability {

// As "int[18] (72 bytes)".
std::string name_of(const Object& object);

Fault access_fault(const AddressSpace& space, Word pointer, Word size, abi::Permission permission);
Fault trap_fault(const AddressSpace& space, abi::Trap trap, const HostArguments& words);

// `function` is "free" or "realloc".
[[noreturn]] Word refuse_free(const AddressSpace& space, const char* function, Word pointer);

Fault signal_fault(FaultSignal signal);
Fault no_stack_fault();

}  // namespace cheri_jni::capability
