// What jni/foreign.h needs of a binary sandbox.
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "sandbox-classes/binary-guest/library.h"
#include "sandbox-classes/binary-guest/memory.h"
#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/jni/foreign.h"

int __cheri_jni_invoke(uint64_t function, struct cheri_jni_call_frame* frame, uint64_t stack_words) {
  invoke(function, frame->integers, frame->floats, frame->stack, stack_words, frame->results);
  return errno;
}

// The function may be variadic.
#define INVOKE_SIMPLE(function, ...) ((jlong(*)(jlong, ...))(function))(__VA_ARGS__)
SIMPLE_CALLS(INVOKE_SIMPLE)

// The runtime replaces some of the C library's functions, and a search from a library's handle would miss that.
uint64_t __cheri_jni_find(const char* name) {
  if (strrchr(name, '/') == name) {  // Java wants the C library's, which a library need not link against.
    return (uint64_t)dlsym(RTLD_DEFAULT, name + 1);
  }
  const uint64_t address = find_symbol_address(name);
  return address == 0 || is_in_heap(address, 1) ? address : (uint64_t)dlsym(RTLD_DEFAULT, basename(name));
}

FOREIGN(jlong, stubs) { return (jlong)upcall_stubs; }
