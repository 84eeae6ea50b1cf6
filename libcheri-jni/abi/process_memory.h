// The one file that a process sandbox shares with the JVM, and the messages in it. C and C++ share this header.
//
//   | header | channels | one state byte for each page of the heap | heap | shadow copies of direct buffers |
//
// The file is sparse, and sealed so that its size cannot change. The sandbox can rewrite any of it at any moment. The
// "heap" is all that the library maps: its image, its threads' stacks and what malloc hands out.
#ifndef CHERI_JNI_ABI_PROCESS_MEMORY_H
#define CHERI_JNI_ABI_PROCESS_MEMORY_H

#include <stdbool.h>
#include <stdint.h>

#include "libcheri-jni/abi/process_shortcuts.h"
#include "libcheri-jni/abi/region_layout.h"

enum {
  CHERI_JNI_PAGE = 4096,
  CHERI_JNI_LOAN_GUARD = 64 << 10,  // Inaccessible bytes after a guarded loan.
  CHERI_JNI_BUFFER_SIZE = 32 << 10,
  CHERI_JNI_TRACE_DEPTH = 64,
  CHERI_JNI_STDERR_TEXT_SIZE = 2048,
  CHERI_JNI_WORDS = 7,  // In a message.

  // The sandbox's first thread serves channel 0, and only opens others. The JVM numbers the channels of its own
  // threads, and the sandbox those of threads that the library started.
  CHERI_JNI_CONTROL_CHANNEL = 0,
  CHERI_JNI_FIRST_LIBRARY_CHANNEL = 3072,
  CHERI_JNI_CHANNELS = 4097,

  // The sandbox writes 32-bit words to its event pipe: one of these, or the number of a library thread's new channel.
  CHERI_JNI_EVENT_DYING = 0,
  CHERI_JNI_EVENT_NOTICE = 1,
  CHERI_JNI_EVENT_FILES = 5,  // It is about to make its first request of abi/region_files.h.
};

// A page's state. Zero is a page of the file that the sandbox cannot access.
enum cheri_jni_page_state {
  CHERI_JNI_PAGE_READABLE = 1,  // The file has what the sandbox sees there.
  CHERI_JNI_PAGE_WRITABLE = 2,  // And the sandbox sees what is written to the file.
  CHERI_JNI_PAGE_OVERLAID = 4,  // The sandbox has mapped something else there.
  CHERI_JNI_PAGE_CONSTANT = 8,  // Which cannot change, so that a copy in the file will do.
  CHERI_JNI_PAGE_LOAN = 16,
  CHERI_JNI_PAGE_SHOWN = 32,           // It is overlaid by a file that Java sees there too,
  CHERI_JNI_PAGE_SHOWN_WRITABLE = 64,  // and what either side writes goes to that file.
};

// In CHERI_JNI_ACTIVATE.
enum cheri_jni_activation_flag {
  CHERI_JNI_FOR_WRITING = 1,
  CHERI_JNI_WITHOUT_FILE = 2,  // The sandbox could not map the buffer's own file.
};

// What the sandbox is to do with the pages in the answer.
enum cheri_jni_activation {
  CHERI_JNI_PROTECT_PAGES,
  CHERI_JNI_MAP_BUFFER,  // Map the file that CHERI_JNI_OPEN_LOAN gives.
  CHERI_JNI_MAP_SHADOW,  // Map the shadow copy again, in place of such a file.
};

enum cheri_jni_message {
  // From the JVM. Each is answered by a RESULT.
  CHERI_JNI_OPEN_CHANNEL = 1,  // (number, two words of the thread's name) -> 0 or errno
  CHERI_JNI_CLOSE_CHANNEL,     // ()
  CHERI_JNI_LOAD,              // (), a path in the buffer -> whether it loaded; if not, the buffer says why
  CHERI_JNI_FINISH,            // (): runs exit handlers and destructors, and flushes streams
  CHERI_JNI_FIND,              // (), a symbol in the buffer -> address or 0
  CHERI_JNI_PIN,               // (), an address in the buffer, in decimal -> whether malloc will never reuse it
  CHERI_JNI_CALL,              // (function, six integers), `floats`, `stack_words` -> integer, float.
  CHERI_JNI_READ,              // (address, size) -> how many bytes it could copy to the buffer
  CHERI_JNI_WRITE,             // (address, size) -> how many bytes it could copy from the buffer
  CHERI_JNI_EXPOSE,            // (address, size) -> where in the heap Java can now see those bytes, or 0
  CHERI_JNI_EXPOSE_HEAP,       // () -> the end of the first part of the heap, all of which Java can now see
  CHERI_JNI_MAP_LOAN,          // (size, protection as for mmap, guarded) -> address or 0
  CHERI_JNI_DEACTIVATE,        // (address, size, even if in use) -> whether those shadow pages are now inaccessible

  // From the sandbox. Each is answered by a RESULT, after any number of the above.
  CHERI_JNI_HOST_CALL,   // (operation, five words) -> word
  CHERI_JNI_ACTIVATE,    // (address, size, flags) -> address, size, writable, activation: the pages now up to date
  CHERI_JNI_THREAD_END,  // (): a library thread is ending

  CHERI_JNI_RESULT,
  CHERI_JNI_REFUSED,  // (): to a library thread's first message, if no thread can serve it. The channel is free again.
};

// What the JVM notes on a message. The sandbox's note is how many host calls it has postponed.
enum cheri_jni_note {
  CHERI_JNI_SETTLED = 1,  // These three are in process_shortcuts.h.
  CHERI_JNI_MAY_POSTPONE = 2,
  CHERI_JNI_PREFETCHED = 4,
};

// Strings need not end in NUL.
struct cheri_jni_frame {
  char function[192];
  char place[96];
};

struct cheri_jni_trace {
  uint32_t depth;
  struct cheri_jni_frame frames[CHERI_JNI_TRACE_DEPTH];
};

// Carries messages between one thread of each side. Most messages fit the first cache line.
struct __attribute__((aligned(CHERI_JNI_PAGE))) cheri_jni_channel {
  uint32_t turn;  // See binary/process/turns.h.
  uint8_t message;
  uint8_t note;
  uint64_t words[CHERI_JNI_WORDS];

  uint64_t floats[8];
  uint64_t stack_words;  // They are in the buffer.
  uint32_t thread;       // The ID of the sandbox's thread.
  uint32_t jvm_thread;   // The ID of the JVM's, or 0 for a thread that the library started.

  struct cheri_jni_shortcuts shortcuts;
  unsigned char buffer[CHERI_JNI_BUFFER_SIZE];
  struct cheri_jni_trace trace;  // Where the sandbox's thread was when it was stopped.
};

enum cheri_jni_death {
  CHERI_JNI_ALIVE,
  CHERI_JNI_DIED_OF_SIGNAL,
  CHERI_JNI_DIED_OF_STACK_OVERFLOW,
  CHERI_JNI_DIED_OF_EXIT,
  CHERI_JNI_DIED_OF_THREADS,  // A thread could not go on without the JVM, which could not serve it.
};

// What a dying sandbox says of itself.
struct cheri_jni_crash {
  uint32_t death;
  int32_t number;  // The signal, or the exit status.
  int32_t code;    // si_code
  uint32_t was_write;
  uint64_t address;
};

struct cheri_jni_shared {
  uint64_t heap_used;             // No address beyond this offset has been given out.
  uint64_t notices;               // One bit for each of process_notices.h that it has given.
  uint32_t has_unwritten_output;  // In the buffer of C's stdout, when its last call ended.
  uint32_t application_asks;      // Whether it wanted a say on system calls, when the last call began.
  uint32_t has_exports;           // The JVM sets this once it has made a buffer over the heap.
  struct cheri_jni_crash crash;
  char stderr_text[CHERI_JNI_STDERR_TEXT_SIZE];  // What the dying thread wrote to standard error. Need not end in NUL.
  struct cheri_jni_trace trace;
  struct cheri_jni_channel channels[CHERI_JNI_CHANNELS];
};

static inline uint64_t cheri_jni_heap_offset(const struct cheri_jni_layout* layout) {
  return sizeof(struct cheri_jni_shared) + layout->heap_size / CHERI_JNI_PAGE;
}

// The only descriptors, besides the standard streams, that an instance starts with.
enum {
  CHERI_JNI_MEMORY_DESCRIPTOR = 3,
  CHERI_JNI_EVENT_DESCRIPTOR = 4,
  CHERI_JNI_LIBRARY_DESCRIPTOR = 5,
  CHERI_JNI_FILES_DESCRIPTOR = 6,
};

// The two entries of the guest's runtime, which the fork server calls in a new process: before confining it, and after.
// The first starts with all signals blocked, and gives null, or the step that failed with errno set.
const char* cheri_jni_guest_prepare(const struct cheri_jni_layout* layout);
__attribute__((noreturn)) void cheri_jni_guest_serve(void);

#endif
