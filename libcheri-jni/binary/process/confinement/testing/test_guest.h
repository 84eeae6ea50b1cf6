// The messages between a test and the confined program that it drives. C and C++ share this file.
#ifndef CHERI_JNI_CONFINEMENT_TESTING_TEST_GUEST_H
#define CHERI_JNI_CONFINEMENT_TESTING_TEST_GUEST_H

#include <stdint.h>

enum {
  TEST_GUEST_CHANNEL = 3,  // The test sends a plan and gets the listener. Then each message is a call, and comes back.

  // Besides system calls:
  TEST_GUEST_LOAD = 1000,      // (path) -> what the library's `answer` returns, or -1
  TEST_GUEST_THREADS,          // (count) -> how many could be alive at once, each with a name
  TEST_GUEST_CATCH_SIGNAL,     // () -> the signal that its handler saw
  TEST_GUEST_GENERATE,         // (value) -> value, by way of generated code
  TEST_GUEST_ENVIRONMENT,      // (buffer of 4096 bytes) -> 0; one NAME=VALUE to a line
  TEST_GUEST_32_BIT_CALL,      // ()
  TEST_GUEST_USE_LIBC,         // () -> 0, once the C library has looked up time zone, locale, stack and processors
  TEST_GUEST_PARK,             // () -> how many descriptors it could leave in transit, up to about 4,000
  TEST_GUEST_PASS,             // (descriptor) -> its copy, once that has come through a socket
  TEST_GUEST_WRITE,            // (descriptor) -> as the C library's write of one byte
  TEST_GUEST_CALL_IN_THREAD,   // (number) -> 0, once a new thread that will make that system call has started
  TEST_GUEST_ECHO,             // (word) -> the same
  TEST_GUEST_WITHOUT_RUNTIME,  // (number, five words) -> as that system call, which only the confinement sees
};

struct test_guest_message {
  int64_t number;  // Comes back as the result.
  uint64_t words[6];
  uint8_t is_pointer[8];  // Six, and padding that aligns `memory`.
  char memory[16384];
};

#endif
