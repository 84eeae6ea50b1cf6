// Saying what went wrong. Nothing here decides whether something is allowed: that check has already failed.
#pragma once

#include <string>

#include "libcheri-jni/capability/object.h"
#include "libcheri-jni/fault.h"

namespace cheri_jni::capability {

// As "int[18] (72 bytes)".
std::string name_of(const Object& object);

Fault bus_error_fault();
Fault no_stack_fault();

}  // namespace cheri_jni::capability
