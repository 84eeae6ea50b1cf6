// What a sandbox can ask of its host, each with up to five words. C and C++ share this file. The numbers are part of
// the .sandbox format.
#ifndef CHERI_JNI_ABI_OPERATIONS_H
#define CHERI_JNI_ABI_OPERATIONS_H

enum cheri_jni_operation {
  // Served by the capability runtime.
  CHERI_JNI_ALLOCATE = 1,         // (size) -> pointer. Aligned to 64 MiB, as every object is.
  CHERI_JNI_ALLOCATE_ZEROED = 2,  // (size) -> pointer
  CHERI_JNI_REALLOCATE = 3,       // (pointer, size) -> pointer
  CHERI_JNI_FREE = 4,             // (pointer)
  CHERI_JNI_ABORT = 5,            // (message or null)
  CHERI_JNI_EXIT = 6,             // (status)
  CHERI_JNI_THREAD_LOCAL = 7,     // (pointer to the initial value, size) -> this thread's copy
  CHERI_JNI_THREAD_IDENTITY = 8,  // () -> a non-zero number, the same for as long as the thread lives
  CHERI_JNI_WAIT = 9,             // (pointer to 32 bits, expected value, nanoseconds or -1) -> 0, or 1 on timeout
  CHERI_JNI_WAKE = 10,            // (pointer to 32 bits, how many)
  CHERI_JNI_NARROW = 11,          // (pointer, length, mask of 1 << Permission) -> pointer that ends with its parent
  CHERI_JNI_LOCALS_ENDED = 12,    // (): a program that narrows reports here after it ends escaping locals
  CHERI_JNI_DESCRIBE = 13,        // (pointer, cheri_jni_property) -> value; never faults
  CHERI_JNI_SYSTEM_CALL = 14,     // (Linux x86-64 number, pointer to six words) -> result or -errno, in Linux's terms
  CHERI_JNI_ENVIRONMENT = 15,     // (buffer, size) -> size needed for the NAME=VALUE strings, each ending in NUL
  CHERI_JNI_AT_FINISH = 16,       // (function): the host calls it once, when the instance ends normally
  CHERI_JNI_AT_THREAD_END = 17,   // (function): the host calls it on this thread, when the thread ends
  CHERI_JNI_UNSUPPORTED = 18,     // (text): the host logs that the sandbox cannot do this
  CHERI_JNI_LOCALE = 19,          // See locale.h.
  CHERI_JNI_FACT = 20,            // (cheri_jni_fact, argument) -> value

  // Passed to the embedder. A JNI function is CHERI_JNI_ENV_FUNCTION plus its index in JNINativeInterface_, and a
  // JavaVM function CHERI_JNI_VM_FUNCTION plus its index in JNIInvokeInterface_. The words are the arguments after the
  // first, floats as their bits. Only the A forms cross: the sandbox converts the variadic and V forms.
  CHERI_JNI_FIRST_EMBEDDER_OPERATION = 0x100,
  CHERI_JNI_METHOD_SHAPE = 0x100,  // (method ID, buffer of 256 bytes) -> count; writes one of ZBCSIJFDL per parameter
  CHERI_JNI_VM_FUNCTION = 0x180,
  CHERI_JNI_ENV_FUNCTION = 0x200,
};

enum cheri_jni_fact {
  CHERI_JNI_PROCESSORS = 0,
  CHERI_JNI_PROCESSORS_ONLINE = 1,
  CHERI_JNI_MEMORY_PAGES = 2,
  CHERI_JNI_FREE_MEMORY_PAGES = 3,
  CHERI_JNI_CACHE_LINE_SIZE = 4,
  CHERI_JNI_IS_TERMINAL = 5,  // Of a standard stream.
  CHERI_JNI_MOST_DESCRIPTORS = 6,
};

enum cheri_jni_property {
  CHERI_JNI_IS_VALID = 0,
  CHERI_JNI_IS_SEALED = 1,
  CHERI_JNI_START = 2,
  CHERI_JNI_LENGTH = 3,
  CHERI_JNI_PERMISSIONS = 4,
};

#endif
