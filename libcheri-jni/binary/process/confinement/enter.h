// The half of confinement that runs in the sandbox's own process, before any library code. C and C++ share this file.
#ifndef CHERI_JNI_CONFINEMENT_ENTER_H
#define CHERI_JNI_CONFINEMENT_ENTER_H

#include <linux/filter.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Stands for the process's own ID in a plan's filter. No real ID is this large.
#define CHERI_JNI_OWN_PROCESS 0x7E57C0DEU

// Plain bytes.
struct cheri_jni_confinement_plan {
  uint32_t landlock_abi;
  uint32_t hides_library_path;  // LD_LIBRARY_PATH is there for the loader, and not by the policy.
  uint32_t filter_length;
  struct sock_filter filter[1024];
  char temporary_root[1024];  // Each instance has a directory in it, named after its process ID.
};

// Confines the calling process, which must have one thread, for good. Points descriptors 0 to 2 at /dev/null, and sets
// TMPDIR unless it is set. Gives the descriptor for Confinement::supervise, or -1 with errno set and `*failed_step`
// naming the step.
//
// The caller sends that descriptor with sendmsg, over one of the sockets that abi/process_descriptors.h names. It then
// closes it and every other one that a library must not have. Calls that need the supervisor wait until that runs.
int cheri_jni_confine(const struct cheri_jni_confinement_plan* plan, const char** failed_step);

#ifdef __cplusplus
}
#endif

#endif
