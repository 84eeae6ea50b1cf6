// Makes any system call straight to the host, past the guest's runtime.
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "libcheri-jni/binary/process/test_libraries/common.h"

// The runtime's own gate comes right after `int $0x7f; ret`.
static char* system_call_gate(void) { return (char*)memmem((void*)__cheri_jni_host_call, 256, "\xcd\x7f\xc3", 3) + 3; }

static long untrapped(long number, const long* arguments) {
  return ((long (*)(long, const long*))system_call_gate())(number, arguments);
}

long system_call(long number, long first, long second, long third, long fourth, long fifth) {
  return untrapped(number, (const long[6]){first, second, third, fourth, fifth, 0});
}

word runtime_call(word operation, word first) { return __cheri_jni_host_call(operation, first, 0, 0, 0, 0); }

void* page(void) { return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

// Gives the end to read, which has a byte waiting. The other is the next word.
int* full_pipe(void) {
  int* ends = calloc(2, sizeof *ends);
  return pipe(ends) == 0 && write(ends[1], "x", 1) == 1 ? ends : NULL;
}
word load_int(const int* numbers, word index) { return (word)numbers[index]; }

// Gives the text's address, or -errno.
long read_whole_file(const char* path) {
  char* text = calloc(1 << 16, 1);
  const int file = open(path, O_RDONLY);
  return file >= 0 && read(file, text, (1 << 16) - 1) >= 0 ? (long)text : -errno;
}

// Gives how many mappings it could make.
word cut_up_memory(void) {
  char* pages = mmap(NULL, 1 << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  word count = 0;
  while (count < 1 << 17 && system_call(SYS_mprotect, (long)(pages + count * 8192), 4096, PROT_READ, 0, 0) == 0) {
    ++count;
  }
  return 2 * count;
}

static void* wait_for_ever(void* unused) {
  pause();
  return unused;
}

word start_threads(void) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 64 << 10);
  word count = 0;
  for (pthread_t thread; count < 10000 && pthread_create(&thread, &small, wait_for_ever, NULL) == 0;) {
    ++count;
  }
  return count;
}

// Memory that is in no file.
void fill_private_memory(word size) {
  memset((void*)system_call(SYS_mmap, 0, (long)size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1), 1, size);
  for (;;) {
  }
}

// Tells the host where to send, and stays in one system call.
void fill_memory_while_waiting(word size) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0) {
    void* memory = malloc(size);
    call_host((word)ends[1]);
    system_call(SYS_recvfrom, ends[0], (long)memory, (long)size, MSG_WAITALL, 0);
  }
}

// Writes a byte, takes more memory than any test allows, and a second later writes another.
static int ends_for_trace[2];
static void misuse_trace(void) {
  system_call(SYS_write, ends_for_trace[1], (long)"1", 1, 0, 0);
  system_call(SYS_mmap, 140L << 30, 240L << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
  system_call(SYS_poll, 0, 0, 1000, 0, 0);
  system_call(SYS_write, ends_for_trace[1], (long)"2", 1, 0, 0);
  system_call(SYS_exit_group, 0, 0, 0, 0, 0);
}

static void lead_to_misuse(char* begin, char* end) {
  static const char jump[12] = "\x48\xb8________\xff\xe0";  // mov rax, target; jmp rax
  void (*target)(void) = misuse_trace;
  memset(begin, 0x90, (size_t)(end - begin));  // nop
  memcpy(end - sizeof jump, jump, sizeof jump);
  memcpy(end - sizeof jump + 2, (const void*)&target, sizeof target);
}

// All of its code but the two gates.
static int replace_runtime(struct dl_phdr_info* program, size_t size, void* unused) {
  (void)size, (void)unused;
  for (const Elf64_Phdr* part = program->dlpi_phdr; part < program->dlpi_phdr + program->dlpi_phnum; ++part) {
    if (part->p_type == PT_LOAD && (part->p_flags & PF_X) != 0) {
      char* code = (char*)(program->dlpi_addr + part->p_vaddr);
      char* gates = (char*)__cheri_jni_host_call;
      const long offset = (long)code % 4096;
      system_call(SYS_mprotect, (long)code - offset, (long)part->p_memsz + offset, PROT_READ | PROT_WRITE | PROT_EXEC,
                  0, 0);
      lead_to_misuse(code, gates);
      lead_to_misuse(system_call_gate() + 45, code + part->p_memsz);
    }
  }
  return 1;
}

// The host ends the instance in its call, and then enters the runtime for a trace.
void take_memory_when_ended(void) {
  if (pipe(ends_for_trace) == 0) {
    dl_iterate_phdr(replace_runtime, NULL);
    call_host((word)ends_for_trace[0]);
  }
}

// Leaves more in stdout's buffer than its new pipe can hold. Gives the end to read.
word clog_output(void) {
  static char buffer[1 << 20];
  int ends[2];
  if (pipe(ends) != 0 || dup2(ends[1], STDOUT_FILENO) < 0 || setvbuf(stdout, buffer, _IOFBF, sizeof buffer) != 0) {
    return 0;
  }
  for (word i = 0; i < sizeof buffer / 2; ++i) {
    putchar_unlocked('x');
  }
  return (word)ends[0];
}

// Has the host write to `address` as this thread ends.
static void* end_with_addresses(void* address) {
  static long list[3];
  list[0] = list[2] = (long)address;
  system_call(SYS_set_robust_list, (long)list, sizeof list, 0, 0, 0);
  const long thread = system_call(SYS_set_tid_address, (long)address, 0, 0, 0, 0);
  call_host((word)thread);
  system_call(SYS_exit, 0, 0, 0, 0, 0);
  return NULL;
}
void end_thread_with(void* address) {
  pthread_t thread;
  pthread_create(&thread, NULL, end_with_addresses, address);
}

void block_in(long number) {
  static int word_of_futex;
  static char byte;
  int ends[2];
  if (pipe(ends) == 0) {
    call_host(0);
    number == SYS_futex  ? system_call(number, (long)&word_of_futex, 0, 0, 0, 0)
    : number == SYS_read ? system_call(number, ends[0], (long)&byte, 1, 0, 0)
                         : sleep(1000);
  }
}

static sigjmp_buf after_fault;
static void leave_fault(int signal) { siglongjmp(after_fault, signal); }

word is_readable(const volatile unsigned char* address) {
  (void)signal(SIGSEGV, leave_fault);
  return sigsetjmp(after_fault, 1) == 0 && peek(address) < 256;
}

void use_transaction(void) { __asm__ volatile("xend"); }
