#include "sandbox-classes/process-guest/identity.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/param.h>
#include <unistd.h>

#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/binary-guest/x86_64/context.h"
#include "sandbox-classes/process-guest/channels.h"

enum { LONGEST_LEAF = 48, KNOWN_THREADS = 1024 };

// The C library's code, which before glibc 2.34 is in three files. Each is known by one of its functions.
static struct code {
  const char* function;
  uint64_t begin, end;
} libc[] = {{.function = "getpid"}, {.function = "pthread_cancel"}, {.function = "timer_create"}};

static uint64_t leaves[3];  // Its functions that make the call for whoever called them.
static pid_t jvm_process;

// The JVM's ID in the upper half, and the kernel's in the lower, for each thread that has asked.
static uint64_t known_threads[KNOWN_THREADS];

// Widens `code` from one address to the segment around it.
static int find_segment(struct dl_phdr_info* object, size_t size, void* raw_code) {
  (void)size;
  struct code* code = raw_code;
  for (const ElfW(Phdr)* part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; ++part) {
    if (part->p_type == PT_LOAD && code->begin - (object->dlpi_addr + part->p_vaddr) < part->p_memsz) {
      code->begin = object->dlpi_addr + part->p_vaddr;
      code->end = code->begin + part->p_memsz;
    }
  }
  return 0;
}

__attribute__((constructor)) static void find_leaves(void) {
  leaves[0] = (uint64_t)dlsym(RTLD_NEXT, "getpid");
  leaves[1] = (uint64_t)dlsym(RTLD_NEXT, "gettid");
  leaves[2] = (uint64_t)dlsym(RTLD_NEXT, "syscall");
  for (struct code* code = libc; code < libc + sizeof libc / sizeof *libc; ++code) {
    code->begin = (uint64_t)dlsym(RTLD_NEXT, code->function);
    dl_iterate_phdr(find_segment, code);
  }
  dlerror();  // glibc 2.28 has no gettid.
}

static bool is_asked_by_libc(const ucontext_t* context) {
  uint64_t caller = instruction_pointer(context);
  for (size_t i = 0; i < sizeof leaves / sizeof *leaves; ++i) {
    if (instruction_pointer(context) - leaves[i] < LONGEST_LEAF) {
      caller = return_address_of_leaf(context);
    }
  }
  for (size_t i = 0; i < sizeof libc / sizeof *libc; ++i) {
    if (caller >= libc[i].begin && caller < libc[i].end) {
      return true;
    }
  }
  return false;
}

// The application may have a say on each getpid.
static long process_for_library(void) {
  const pid_t known = __atomic_load_n(&jvm_process, __ATOMIC_RELAXED);
  if (known != 0 && __atomic_load_n(&shared->application_asks, __ATOMIC_RELAXED) == 0) {
    return known;
  }
  const long answer = RAW_SYSCALL(SYS_getpid);
  if (answer > 0 && own_process != 0 && answer != own_process) {
    __atomic_store_n(&jvm_process, (pid_t)answer, __ATOMIC_RELAXED);
  }
  return answer;
}

static long thread_for_library(void) {
  if (own_channel == NULL || own_channel->jvm_thread == 0) {
    return RAW_SYSCALL(SYS_gettid);
  }
  const uint64_t thread = own_channel->jvm_thread;
  __atomic_store_n(&known_threads[thread % KNOWN_THREADS], thread << 32 | own_channel->thread, __ATOMIC_RELAXED);
  return (long)thread;
}

long emulate_getpid(const ucontext_t* context) {
  return is_asked_by_libc(context) ? own_process : process_for_library();
}

long emulate_gettid(const ucontext_t* context) {
  return is_asked_by_libc(context) ? RAW_SYSCALL(SYS_gettid) : thread_for_library();
}

// These save the trap.
EXPORTED pid_t getpid(void) { return (pid_t)process_for_library(); }
EXPORTED pid_t gettid(void) { return (pid_t)thread_for_library(); }

pid_t real_process(pid_t process) {
  return process > 0 && process == __atomic_load_n(&jvm_process, __ATOMIC_RELAXED) ? own_process : process;
}

pid_t real_thread(pid_t thread) {
  const uint64_t entry = __atomic_load_n(&known_threads[(uint32_t)thread % KNOWN_THREADS], __ATOMIC_RELAXED);
  return thread > 0 && (pid_t)(entry >> 32) == thread ? (pid_t)entry : thread;
}

long emulate_timer_create(const ucontext_t* context) {
  const struct sigevent* wanted = (const struct sigevent*)syscall_argument(context, 1);
  struct sigevent event = wanted != NULL ? *wanted : (struct sigevent){0};
  if (event.sigev_notify == SIGEV_THREAD_ID) {
    event._sigev_un._tid = real_thread(event._sigev_un._tid);
  }
  return RAW_SYSCALL(SYS_timer_create, syscall_argument(context, 0), wanted != NULL ? &event : NULL,
                     syscall_argument(context, 2));
}
