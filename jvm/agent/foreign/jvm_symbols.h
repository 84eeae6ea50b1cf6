// The symbols that the JVM's own libraries have given to the foreign-function API. Thread-safe.
#pragma once

#include <optional>
#include <string>

#include "libcheri-jni/untrusted.h"

namespace cheri_jni::agent {

void note_jvm_symbol(const char* name, const void* address);

// As Agent.symbolAt.
std::optional<std::string> jvm_symbol_at(Word address);

// In the JVM's C library, with its mathematics. Null if it has no such symbol.
void* find_in_c_library(const char* name);

std::string c_library_path();

}  // namespace cheri_jni::agent
