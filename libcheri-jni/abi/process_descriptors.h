// How a process sandbox and its supervisor share descriptors. C and C++ share this header.
//
// The supervisor makes each descriptor, and holds it in the JVM under the number that the library is given. The process
// gets a copy at that number, and uses it directly. It has no copy of the standard streams, of Java's descriptors or of
// those opened with O_PATH, so its runtime has the supervisor make the calls on those. A sandbox that cheats only
// confuses its own descriptors.
#ifndef CHERI_JNI_ABI_PROCESS_DESCRIPTORS_H
#define CHERI_JNI_ABI_PROCESS_DESCRIPTORS_H

#include <stdint.h>

enum {
  // This and the next are the runtime's Unix sockets, on which alone the process may call sendmsg itself.
  CHERI_JNI_FIRST_SENDING_SOCKET = 6,

  // Between the standard streams and this are the runtime's own descriptors. To the library those numbers are Java's.
  CHERI_JNI_FIRST_LIBRARY_NUMBER = 16,
};

// The kernel ignores the upper half of a descriptor's register. With this bit there, the call goes to the supervisor.
// For poll and ppoll it is in the count.
#define CHERI_JNI_FOR_SUPERVISOR (UINT64_C(1) << 62)

// Made as ioctl(-1, request, first, second): a container's filter would refuse a system call that it does not know.
enum cheri_jni_supervisor_request {
  CHERI_JNI_HAS_COPY = 0x43480001,  // (number) -> 1 if the process should have a descriptor there
  CHERI_JNI_COPY_TO_MAP,            // (number, whether shared and writable) -> a new number, of which it has a copy
  CHERI_JNI_CHECK_LOCK_OWNER,       // (process, whether its lock covers the wanted one) -> 1 if it is the JVM

  // (the number that it has just closed, or -1) -> another that Java has closed, or -ENOENT. The host asks for this
  // request by a queued SIGILL, with this as its value.
  CHERI_JNI_NEXT_TO_CLOSE,
};

#endif
