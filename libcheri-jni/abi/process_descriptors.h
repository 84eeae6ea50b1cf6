// How a process sandbox and its supervisor agree on the numbers of descriptors. C and C++ share this header.
//
// Each number that the library holds is reserved in the JVM, so that it names nothing else there. The supervisor does
// the reserving, and the guest's runtime moves each new descriptor to its number. A sandbox that cheats only confuses
// its own descriptors.
#ifndef CHERI_JNI_ABI_PROCESS_DESCRIPTORS_H
#define CHERI_JNI_ABI_PROCESS_DESCRIPTORS_H

#include <stdbool.h>

enum {
  // Between the standard streams and this are the runtime's own descriptors, which the library cannot name.
  CHERI_JNI_FIRST_LIBRARY_NUMBER = 8,

  // Most of the JVM's numbers are below this, so the supervisor is asked before one of those is used. The library gets
  // one only if it asks for it, or no other is left.
  CHERI_JNI_FIRST_UNCHECKED_NUMBER = 256,

  CHERI_JNI_STREAM_NUMBER_PERIOD = 64,
};

// The supervisor sees every read and write on these numbers, so only they can stand for one of the JVM's standard
// streams. They recur, so that some are free however many descriptors the JVM has.
static inline bool cheri_jni_is_stream_number(int number) { return number % CHERI_JNI_STREAM_NUMBER_PERIOD <= 2; }

// Made as ioctl(-1, request, first, second): a container's filter would refuse a system call that it does not know.
// `original` is the descriptor that the number will be a duplicate of, or -1.
enum cheri_jni_supervisor_request {
  CHERI_JNI_CHECK_NUMBER = 0x43480001,  // (number) -> 0 if the library holds it
  CHERI_JNI_CHECK_NUMBER_TO_SEND,       // (number) -> 0 if it can also be sent over a socket
  CHERI_JNI_RESERVE_NUMBER,             // (lowest, original) -> the number
  CHERI_JNI_RESERVE_EXACT_NUMBER,       // (number, original) -> the number, which may be held already
  CHERI_JNI_RELEASE_NUMBERS,            // (first, last) -> 0, after they have been closed
  CHERI_JNI_CHECK_LOCK_OWNER,           // (process, whether its lock covers the wanted one) -> 1 if it is the JVM
};

#endif
