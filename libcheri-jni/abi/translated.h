// What the host of a translated sandbox and the guest's runtime agree on, beyond process_memory.h. C and C++ share this
// header.
//
// The guest sees Linux on x86-64, with two additions. `int $0x7f` is a host call, whose operation and five words are
// passed as to a function. And the host hands some system calls back to the guest as a signal, so that code which
// needs no trust can serve them.
#ifndef CHERI_JNI_ABI_TRANSLATED_H
#define CHERI_JNI_ABI_TRANSLATED_H

#include <signal.h>
#include <stdint.h>
#include <ucontext.h>

// Host calls below CHERI_JNI_FIRST_EMBEDDER_OPERATION.
enum cheri_jni_runtime_operation {
  CHERI_JNI_INSTALL = 1,      // (pointer to cheri_jni_entries, pointer to a cheri_jni_layout to fill). Once.
  CHERI_JNI_PARK,             // (): a new thread is ready for calls. Returns once its thread of the JVM has ended.
  CHERI_JNI_OWN_CHANNEL,      // () -> the number of this thread's channel, or 0 if none is free
  CHERI_JNI_ASK_TO_ACTIVATE,  // (): as CHERI_JNI_ACTIVATE on that channel, whose words the answer replaces
  CHERI_JNI_ASK_ABOUT_FILE,   // (pointer to a cheri_jni_file_request, descriptor) -> 0, a descriptor or -errno
  CHERI_JNI_SEND_EVENT,       // (CHERI_JNI_EVENT_DYING or CHERI_JNI_EVENT_NOTICE)
  CHERI_JNI_WIDEN,            // (): before the guest has an address whose offset in the span takes more than 32 bits
  CHERI_JNI_CALL_DEPTH,       // () -> how many entries into the guest are in progress on this thread
  CHERI_JNI_ENDING_THREADS,   // () -> how many threads have returned from CHERI_JNI_PARK, and have yet to end
  CHERI_JNI_FIND_THREAD,      // (thread ID) -> whether the instance has such a thread
  CHERI_JNI_INTERRUPT,        // (thread ID): has that thread enter `on_signal` with signal 0
};

// The runtime's own descriptors, whose numbers are none of the JVM's.
enum cheri_jni_runtime_file {
  CHERI_JNI_MEMORY_FILE = 0x7fffff00,
  CHERI_JNI_LIBRARY_FILE,
  CHERI_JNI_POOL_FILE,
  CHERI_JNI_LOAN_FILE,  // From the last CHERI_JNI_OPEN_LOAN, until it is closed.
};

enum {
  // The loader, the C library and what else is mapped outside the heap have these very addresses.
  CHERI_JNI_RUNTIME_BEGIN = 1024 << 20,
  CHERI_JNI_RUNTIME_END = 1535 << 20,

  CHERI_JNI_COUNTERS_SIZE = 512 << 10,

  // A system call by which a thread of the library gets to make the embedder's host calls. Gives 0 or -errno.
  CHERI_JNI_ADOPT_THREAD = 0x10000,

  CHERI_JNI_SYSTEM_CALLS = 512,

  // si_code. With SIGSYS, the thread has made call si_syscall, and the guest is to serve it. With signal 0, that call
  // has just failed with EINTR.
  CHERI_JNI_IN_SYSTEM_CALL = 1,
};

// All are addresses in the guest.
struct cheri_jni_entries {
  uint64_t serve;         // (message, channel number) -> message: serves the request that is in the channel
  uint64_t start_thread;  // () -> 0 or errno: starts a thread that parks. Called as the guest's first thread.
  uint64_t unadopted;     // Entered in place of the embedder's host call, by a thread that cannot make that yet.
  uint64_t on_signal;     // As a handler with SA_SIGINFO and SA_ONSTACK. The host knows no masks and no other handlers.
  uint64_t signal_return;  // What it returns to, which calls rt_sigreturn.
  uint64_t call_return;    // What functions that the host calls return to.

  // The calls in `trapped` are handed back, unless they return to an address in this range.
  uint64_t untrapped_begin;
  uint64_t untrapped_end;
  uint64_t trapped[CHERI_JNI_SYSTEM_CALLS / 64];

  // Of the pointers to the start and the end of what C's stdout has yet to write.
  uint64_t output_begin;
  uint64_t output_end;

  uint64_t counters;  // CHERI_JNI_COUNTERS_SIZE bytes, in which translated code may count its branches.
};

// Where the stack pointer is when `on_signal` starts. It begins as Linux's frame does, so that unwinders know it.
struct cheri_jni_signal_frame {
  uint64_t return_address;
  ucontext_t context;
  siginfo_t information;
  uint64_t padding;
  unsigned char vectors[832];  // As xsave writes them.
};

#endif
