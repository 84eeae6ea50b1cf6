// A peer that breaks the protocol. It maps the shared file for itself, as an exploit could.
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "libcheri-jni/abi/region_files.h"
#include "libcheri-jni/binary/process/test_libraries/common.h"
#include "libcheri-jni/binary/process/turns.h"

enum { STATES_MAPPED = 1 << 16 };

static struct cheri_jni_shared* shared;

// The runtime's descriptors can be used only through its raw_syscall, which ends with these instructions.
static const char raw_syscall_end[] = {0x4C, (char)0x8B, 0x4C, 0x24, 0x08, 0x0F, 0x05, (char)0xC3};
enum { BYTES_BEFORE_END = 18 };
static long (*raw_syscall)(long, long, long, long, long, long, long);

// The program with the runtime comes first.
static int find_raw_syscall(struct dl_phdr_info* program, size_t size, void* unused) {
  (void)size;
  (void)unused;
  for (const Elf64_Phdr* segment = program->dlpi_phdr; raw_syscall == NULL; ++segment) {
    if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) != 0) {
      char* end = memmem((char*)program->dlpi_addr + segment->p_vaddr, segment->p_memsz, raw_syscall_end,
                         sizeof raw_syscall_end);
      raw_syscall = (__typeof__(raw_syscall))(end - BYTES_BEFORE_END);
    }
  }
  return 1;
}

__attribute__((constructor)) static void map_shared_file(void) {
  dl_iterate_phdr(find_raw_syscall, NULL);
  shared = (struct cheri_jni_shared*)raw_syscall(SYS_mmap, 0, sizeof *shared + STATES_MAPPED, PROT_READ | PROT_WRITE,
                                                 MAP_SHARED, CHERI_JNI_MEMORY_DESCRIPTOR, 0);
}

static struct cheri_jni_channel* own_channel(void) {
  struct cheri_jni_channel* channel = shared->channels;
  while (channel->thread != real_thread_id()) {
    ++channel;
  }
  return channel;
}

static void wait_for_ever(void) {
  for (;;) {
    pause();
  }
}

// The second byte of `message` is its note.
static void send_and_wait(struct cheri_jni_channel* channel, word message, word first) {
  cheri_jni_send(channel, CHERI_JNI_JVM_TURN, (uint8_t)message, (uint8_t)(message >> 8),
                 (const uint64_t[CHERI_JNI_WORDS]){first});
  while (!cheri_jni_has_turn(channel, CHERI_JNI_SANDBOX_TURN)) {
    sched_yield();
  }
}

void send_message(word message, word first) {
  send_and_wait(own_channel(), message, first);
  wait_for_ever();
}

void overwrite_turn(void) {
  own_channel()->turn = 0xDEAD;
  cheri_jni_wake(own_channel());
  wait_for_ever();
}

// Calls the host, and gives this answer to all that it asks.
void answer_everything_with(word answer) {
  send_and_wait(own_channel(), CHERI_JNI_HOST_CALL, CHERI_JNI_FIRST_EMBEDDER_OPERATION);
  for (;;) {
    send_and_wait(own_channel(), CHERI_JNI_RESULT, answer);
  }
}

// Calls the host, and puts each loan a page below the one before.
void overlap_loans(word address) {
  send_and_wait(own_channel(), CHERI_JNI_HOST_CALL, CHERI_JNI_FIRST_EMBEDDER_OPERATION);
  for (;; address -= CHERI_JNI_PAGE) {
    send_and_wait(own_channel(), CHERI_JNI_RESULT, address);
  }
}

void send_event(uint32_t number, word times) {
  while (times-- != 0 &&
         raw_syscall(SYS_write, CHERI_JNI_EVENT_DESCRIPTOR, (long)&number, sizeof number, 0, 0, 0) > 0) {
  }
  wait_for_ever();
}

word can_resize_file(void) {
  return raw_syscall(SYS_ftruncate, CHERI_JNI_MEMORY_DESCRIPTOR, 0, 0, 0, 0, 0) == 0 ||
         raw_syscall(SYS_ftruncate, CHERI_JNI_MEMORY_DESCRIPTOR, 1L << 50, 0, 0, 0, 0) == 0 ||
         raw_syscall(SYS_fcntl, CHERI_JNI_MEMORY_DESCRIPTOR, F_ADD_SEALS, F_SEAL_FUTURE_WRITE, 0, 0, 0) == 0;
}

word count_descriptors(void) {
  word count = 0;
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    count += raw_syscall(SYS_fcntl, descriptor, F_GETFD, 0, 0, 0, 0) >= 0;
  }
  return count;
}

word move_in_library_file(off_t distance) {
  return (word)raw_syscall(SYS_lseek, CHERI_JNI_LIBRARY_DESCRIPTOR, distance, SEEK_CUR, 0, 0, 0);
}

void lift_protection_and_write(char* address) {
  peek((unsigned char*)address);
  mprotect((void*)((word)address & -(word)CHERI_JNI_PAGE), CHERI_JNI_PAGE, PROT_READ | PROT_WRITE);
  *address = 'X';
}

// Gives the descriptor that comes back, or 0, or -errno.
long ask_about_file(word kind, word address, word size, word writes_to_file, int file) {
  const uint32_t event = CHERI_JNI_EVENT_FILES;
  raw_syscall(SYS_write, CHERI_JNI_EVENT_DESCRIPTOR, (long)&event, sizeof event, 0, 0, 0);
  struct cheri_jni_file_request request = {kind, address, size, 0, 0, writes_to_file};
  union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof file)];
  } rights = {{CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS}};
  int* sent = (int*)CMSG_DATA(&rights.header);
  *sent = file;
  struct iovec data = {&request, sizeof request};
  struct msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = file >= 0 ? sizeof rights : 0};
  raw_syscall(SYS_sendmsg, CHERI_JNI_FILES_DESCRIPTOR, (long)&message, 0, 0, 0, 0);
  int32_t error = 0;
  data = (struct iovec){&error, sizeof error};
  *sent = 0;
  message.msg_controllen = sizeof rights;
  raw_syscall(SYS_recvmsg, CHERI_JNI_FILES_DESCRIPTOR, (long)&message, 0, 0, 0, 0);
  return error != 0 ? -error : *sent;
}

long open_path(const char* path, int flags) { return open(path, flags); }
long resize(long file, long size) { return raw_syscall(SYS_ftruncate, file, size, 0, 0, 0, 0); }

long map_descriptor(long file, int protection) {
  return raw_syscall(SYS_mmap, 0, CHERI_JNI_PAGE, protection, MAP_SHARED, file, 0);
}

long close_descriptor(long file) { return raw_syscall(SYS_close, file, 0, 0, 0, 0, 0); }

word can_write_through(long file) {
  word can = raw_syscall(SYS_pwrite64, file, (long)"x", 1, 0, 0, 0) == 1 || resize(file, 0) == 0 ||
             map_descriptor(file, PROT_READ | PROT_WRITE) > 0;
  const char* const folders[] = {"/proc/self/fd", "/proc/thread-self/fd", "/dev/fd"};
  for (size_t i = 0; i < sizeof folders / sizeof *folders; ++i) {
    char path[64];
    snprintf(path, sizeof path, "%s/%ld", folders[i], file);
    can = can || open(path, O_RDWR) >= 0 || truncate(path, 0) == 0;
  }
  return can;
}

void die_with_garbage(void) {
  memset(&shared->trace, '\n', sizeof shared->trace);
  shared->crash = (struct cheri_jni_crash){.death = CHERI_JNI_DIED_OF_SIGNAL, .number = -5};
  raise(SIGKILL);
}

// Takes memory without the runtime's knowledge.
void fill_file(void) {
  static const char block[1 << 16] = {1};
  for (off_t offset = 1L << 33;; offset += (off_t)sizeof block) {
    raw_syscall(SYS_pwrite64, CHERI_JNI_MEMORY_DESCRIPTOR, (long)block, sizeof block, offset, 0, 0);
  }
}

// So that the JVM's wake-ups get lost.
void keep_turn_asleep(void) {
  volatile uint32_t* turn = &own_channel()->turn;
  call_host(0);
  for (;;) {
    *turn = CHERI_JNI_SANDBOX_TURN | CHERI_JNI_ASLEEP;
  }
}

// It ends the process, since the host may be left waiting for a turn that is lost.
static void* scribble(void* seed_word) {
  unsigned seed = (unsigned)(word)seed_word;
  for (int round = 0; round < 2000; ++round) {
    struct cheri_jni_channel* channel = &shared->channels[rand_r(&seed) % 4];
    const word small = (word)rand_r(&seed) % 16;
    const word values[] = {small, -small, (word)&seed + small * CHERI_JNI_PAGE + small % 2 * CHERI_JNI_SHADOW_SHIFT,
                           (word)rand_r(&seed) << small * 3, CHERI_JNI_FIRST_EMBEDDER_OPERATION};
    const word value = values[rand_r(&seed) % 5];
    switch (rand_r(&seed) % 8) {
      case 0:
        channel->turn = (uint32_t)small % 4;
        cheri_jni_wake(channel);
        break;
      case 1:
        channel->message = small % 2 != 0 ? CHERI_JNI_HOST_CALL : (uint8_t)small;
        break;
      case 2:
        memset(shared + 1, (int)value, STATES_MAPPED);
        break;
      case 3:
        shared->heap_used = shared->trace.depth = channel->trace.depth = channel->thread = (uint32_t)value;
        channel->note = (uint8_t)(small * small / 8);
        channel->shortcuts.postponed[small] = (struct cheri_jni_postponed){values[4], {value}};
        usleep(1);
        break;
      default:
        channel->words[small % 7] = value;
    }
  }
  raise(SIGKILL);
  return NULL;
}

void start_scribbling(word seed) {
  pthread_t thread;
  pthread_create(&thread, NULL, scribble, (void*)seed);
}
