// Native stack traces. They take no lock and allocate nothing, so a crash inside malloc or the loader has one too.
#pragma once

#include <link.h>
#include <ucontext.h>

#include "libcheri-jni/abi/process_memory.h"

// The library whose file is open as library_descriptor. Its symbol table also names static functions.
extern const struct link_map* traced_library;

// From the signal handler that got `context`, or from anywhere with null. Leaves out the runtime's own frames.
void record_trace(struct cheri_jni_trace* trace, ucontext_t* context);
