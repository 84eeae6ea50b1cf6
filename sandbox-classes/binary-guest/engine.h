// What the runtime needs from the way in which it crosses to the host. process-guest and translated-guest each define
// all of this, and also raw_syscall and __cheri_jni_host_call.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/abi/region_files.h"

// The region's file, and that of the first library.
extern const int memory_descriptor;
extern const int library_descriptor;

// What a raw system call adds to the number of a standard stream.
extern const uint64_t stream_flag;

// Whether the heap can be mapped a second time, among the shadows. Otherwise the two addresses of a page exclude each
// other.
extern const bool has_shadow_of_heap;

// Whether the host maps the pool's low part.
extern const bool has_pool_from_host;

// For malloc. Each reserves 64 MiB of the heap.
extern const int most_arenas;

// One of CHERI_JNI_EVENT_*, or the number of a library thread's new channel.
void send_event(uint32_t event);

// Sends CHERI_JNI_ACTIVATE, and leaves the answer in `words`. Fails if the JVM cannot serve one more thread.
bool ask_to_activate(uint64_t words[CHERI_JNI_WORDS]);

enum { NO_FILE = -1 };

// With signals blocked. Sends `file` along. Gives -errno, or else the descriptor that came with the answer, or 0 if
// none did.
long ask_about_file(const struct cheri_jni_file_request* request, int file);

// Before any of those. Gives the pool's descriptor, or -errno.
long receive_pool_file(void);

// Waits until the threads that served ended threads of the JVM have run their thread-local destructors.
void await_ending_threads(void);

// How many requests and host calls are in progress on this thread, which has a channel.
int call_depth(void);

// Calls `action` for the threads that this one must stop for their traces.
void for_each_other_busy_thread(void (*action)(pid_t thread));

// From the handler of a crash's signal: whether it was a request of the host's instead, and has been served.
bool is_signal_for_engine(const siginfo_t* information);
