// What the JVM and a fork server say to each other. C and C++ share this header. No library code can reach these
// sockets.
//
// A fork server is the first process of cheri-jni-host, one for each sandbox's classes. It is trusted and unconfined,
// and never loads the library. It forks the instances, watches their memory, kills them, and cleans up when the JVM is
// gone. Its arguments are system libraries of the JVM's, which it loads for all instances to have.
#ifndef CHERI_JNI_PROCESS_FORK_SERVER_PROTOCOL_H
#define CHERI_JNI_PROCESS_FORK_SERVER_PROTOCOL_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/binary/process/confinement/enter.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
  // The fork server's socket brings requests. One with no descriptors only names a temporary directory to clean up.
  CHERI_JNI_FORK_SERVER_SOCKET = 3,
  // A backstop. The supervisor refuses threads beyond 8,192, but that many may each be starting one just then.
  CHERI_JNI_MOST_THREADS = 2 * 8192,
};

// The descriptors that come with a request.
enum {
  CHERI_JNI_FORK_MEMORY,
  CHERI_JNI_FORK_EVENTS,
  CHERI_JNI_FORK_LIBRARY,
  CHERI_JNI_FORK_FILES,
  CHERI_JNI_FORK_SOCKET,  // For commands and status reports. Once the JVM closes it, the instance is killed and reaped.
  CHERI_JNI_FORK_DESCRIPTORS,
};

struct cheri_jni_fork_request {
  struct cheri_jni_layout layout;
  uint64_t memory_limit;
  struct cheri_jni_confinement_plan plan;
};

// One byte each.
enum cheri_jni_command {
  CHERI_JNI_KILL,
  CHERI_JNI_KILL_SOON,       // In half a second, so that it can finish its crash record.
  CHERI_JNI_TRACE_AND_KILL,  // The same, and asks it to say where its threads are.
};

enum cheri_jni_status_kind {
  CHERI_JNI_STARTED,      // `number` is its process ID, and `text` a path to its memory. Comes with its listener.
  CHERI_JNI_NOT_STARTED,  // `number` is errno, and `text` the step that failed.
  CHERI_JNI_EXITED,       // `number` is the status.
  CHERI_JNI_KILLED,       // `number` is the signal.
  CHERI_JNI_KILLED_FOR_MEMORY,
  CHERI_JNI_KILLED_FOR_THREADS,
};

struct cheri_jni_status {
  int32_t kind;
  int32_t number;
  char text[64];
};

// One packet and its descriptors, as send and recv. Places in `descriptors` that receive none are set to -1.
ssize_t cheri_jni_send_packet(int socket, const void* packet, size_t size, const int* descriptors, size_t count);
ssize_t cheri_jni_receive_packet(int socket, void* packet, size_t size, int* descriptors, size_t count);

#ifdef __cplusplus
}
#endif

#endif
