#include "sandbox-classes/translated-guest/entries.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "libcheri-jni/abi/translated_shortcuts.h"
#include "sandbox-classes/binary-guest/engine.h"
#include "sandbox-classes/binary-guest/requests.h"
#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/translated-guest/x86_64/gates.h"

uint64_t __cheri_jni_host_call(uint64_t operation, uint64_t first, uint64_t second, uint64_t third, uint64_t fourth,
                               uint64_t fifth);

_Static_assert(CHERI_JNI_EXCEPTION_OCCURRED == OPERATION(ExceptionOccurred), "as in jni.h");
_Static_assert(CHERI_JNI_EXCEPTION_CHECK == OPERATION(ExceptionCheck), "as in jni.h");

const int memory_descriptor = CHERI_JNI_MEMORY_FILE;
const int library_descriptor = CHERI_JNI_LIBRARY_FILE;
const uint64_t stream_flag = 0;
const bool has_shadow_of_heap = false;
const bool has_pool_from_host = true;
const int most_arenas = 16;  // Code is slower once the heap has passed 4 GiB.

// There are 200 MB of channels, in which a wild pointer could land. The host gives out the lowest numbers first.
enum { FIRST_CHANNELS = 16 };
static uint64_t open_channels = FIRST_CHANNELS;

static long protect_channels(uint64_t begin, uint64_t end, int protection) {
  return RAW_SYSCALL(SYS_mprotect, &shared->channels[begin], (end - begin) * sizeof *shared->channels, protection);
}

void close_spare_channels(void) { protect_channels(FIRST_CHANNELS, CHERI_JNI_CHANNELS, PROT_NONE); }

// If there is no room for another mapping, all of them are opened, which takes none.
static void use_channel(uint64_t number) {
  if (number >= __atomic_load_n(&open_channels, __ATOMIC_ACQUIRE)) {
    const uint64_t end = MIN(2 * number, CHERI_JNI_CHANNELS);
    if (protect_channels(0, end, PROT_READ | PROT_WRITE) != 0) {
      RAW_SYSCALL(SYS_mprotect, shared, cheri_jni_heap_offset(&layout), PROT_READ | PROT_WRITE);
    }
    __atomic_store_n(&open_channels, end, __ATOMIC_RELEASE);
  }
  own_channel = &shared->channels[number];
}

bool find_own_channel(void) {
  const long number = own_channel == NULL ? host_call(CHERI_JNI_OWN_CHANNEL, 0, 0) : 0;
  if (number != 0) {
    use_channel((uint64_t)number);
  }
  return own_channel != NULL;
}

// A request that is nested in this one uses the same words.
uint64_t serve_host(uint64_t message, uint64_t channel) {
  use_channel(channel);
  uint64_t words[CHERI_JNI_WORDS];
  memcpy(words, own_channel->words, sizeof words);
  const uint8_t answer = serve_request((uint8_t)message, words);
  memcpy(own_channel->words, words, sizeof words);
  return answer;
}

// Calls from a thread of the JVM run below this frame.
static void* park(void* unused) {
  host_call(CHERI_JNI_PARK, 0, 0);
  return unused;
}

uint64_t start_thread_for_host(void) {
  pthread_t thread;
  const int error = pthread_create(&thread, NULL, park, NULL);
  return (uint64_t)(error != 0 ? error : pthread_detach(thread));
}

uint64_t call_without_host(uint64_t operation, uint64_t first, uint64_t second, uint64_t third, uint64_t fourth,
                           uint64_t fifth) {
  return RAW_SYSCALL(CHERI_JNI_ADOPT_THREAD) == 0
             ? __cheri_jni_host_call(operation, first, second, third, fourth, fifth)
             : answer_as_detached(operation);
}

// The channel's words may be a request's that the fault has interrupted.
bool ask_to_activate(uint64_t words[CHERI_JNI_WORDS]) {
  if (!find_own_channel()) {
    return false;
  }
  uint64_t saved[CHERI_JNI_WORDS];
  memcpy(saved, own_channel->words, sizeof saved);
  memcpy(own_channel->words, words, sizeof saved);
  host_call(CHERI_JNI_ASK_TO_ACTIVATE, 0, 0);
  memcpy(words, own_channel->words, sizeof saved);
  memcpy(own_channel->words, saved, sizeof saved);
  return true;
}

long ask_about_file(const struct cheri_jni_file_request* request, int file) {
  return host_call(CHERI_JNI_ASK_ABOUT_FILE, (uint64_t)request, (uint64_t)file);
}

long receive_pool_file(void) { return CHERI_JNI_POOL_FILE; }

void send_event(uint32_t event) { host_call(CHERI_JNI_SEND_EVENT, event, 0); }

int call_depth(void) { return (int)host_call(CHERI_JNI_CALL_DEPTH, 0, 0); }

void await_ending_threads(void) {
  while (host_call(CHERI_JNI_ENDING_THREADS, 0, 0) != 0) {
    usleep(200);
  }
}

// The host stops each thread itself.
void for_each_other_busy_thread(void (*action)(pid_t thread)) { (void)action; }

// Only the guest's own signals reach it.
bool is_signal_for_engine(const siginfo_t* information) {
  (void)information;
  return false;
}
