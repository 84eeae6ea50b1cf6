// The library takes itself to run in the JVM's process, on the thread that called it, so getpid and gettid give their
// IDs. The C library's own code gets this process's, which it compares with what the kernel tells it.
#pragma once

#include <sys/types.h>
#include <ucontext.h>

// These give the result or -errno.
long emulate_getpid(const ucontext_t* context);
long emulate_gettid(const ucontext_t* context);
long emulate_timer_create(const ucontext_t* context);

// The kernel's ID for one that the library may have got from the above. Others stay as they are.
pid_t real_process(pid_t process);
pid_t real_thread(pid_t thread);
