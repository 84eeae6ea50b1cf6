#include "sandbox-classes/process-host/channels.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "libcheri-jni/abi/process_turn.h"
#include "sandbox-classes/process-host/death.h"
#include "sandbox-classes/process-host/host.h"
#include "sandbox-classes/process-host/requests.h"
#include "sandbox-classes/process-host/shortcuts.h"

// The sandbox's own record of a channel, a cache line apart from the next.
static struct __attribute__((aligned(64))) end {
  bool is_taken;  // Kept for library threads only.
  pid_t thread;
  int depth;  // Requests being served, and host calls being awaited.
  struct cheri_jni_spinner spinner;
} ends[CHERI_JNI_CHANNELS];

static _Thread_local struct end* own_end;
static _Thread_local struct cheri_jni_channel* channel;
static pthread_key_t goodbye_key;

struct cheri_jni_channel* own_channel(void) { return channel; }

int conversation_depth(void) { return own_end->depth; }

void for_each_other_busy_thread(void (*visit)(pid_t thread)) {
  for (const struct end* end = ends; end < ends + CHERI_JNI_CHANNELS; ++end) {
    if (end != own_end && __atomic_load_n(&end->depth, __ATOMIC_RELAXED) != 0) {
      visit(end->thread);
    }
  }
}

static void bind_thread(uint32_t number) {
  own_end = &ends[number];
  channel = &shared->channels[number];
  own_end->thread = gettid();
  channel->thread = (uint32_t)own_end->thread;
}

static void send_message(uint8_t message, uint8_t note, const uint64_t* words) {
  cheri_jni_send(channel, CHERI_JNI_JVM_TURN, message, note, words, &own_end->spinner);
}

static uint8_t receive_message(uint64_t* words) {
  struct cheri_jni_spinner* spinner = &own_end->spinner;
  if (!cheri_jni_spin(channel, CHERI_JNI_SANDBOX_TURN, spinner)) {
    while (!cheri_jni_has_turn(channel, CHERI_JNI_SANDBOX_TURN)) {
      if (cheri_jni_announce_sleep(channel, CHERI_JNI_JVM_TURN) == (CHERI_JNI_JVM_TURN | CHERI_JNI_ASLEEP)) {
        GATE(SYS_futex, &channel->turn, FUTEX_WAIT, CHERI_JNI_JVM_TURN | CHERI_JNI_ASLEEP);
      }
    }
    cheri_jni_note_cpu(spinner);
  }
  spinner->other_cpu = channel->cpu;
  spinner->cores = channel->note & (CHERI_JNI_CROWDED | CHERI_JNI_CORE_IS_FREE);
  memcpy(words, channel->words, sizeof channel->words);
  return channel->message;
}

// Serves requests until `last` arrives, and leaves its words.
static void serve_until(uint8_t last, uint64_t* words) {
  for (uint8_t message = receive_message(words); message != last; message = receive_message(words)) {
    const int depth = own_end->depth++;
    const bool runs_library = message == CHERI_JNI_CALL || message == CHERI_JNI_LOAD || message == CHERI_JNI_FINISH;
    if (runs_library) {
      begin_shortcuts(words, channel->note);
    }
    const uint8_t answer = serve_request(channel, message, words);
    own_end->depth = depth;
    send_message(answer, runs_library ? end_shortcuts() : 0, words);
  }
}

void serve_channel(uint32_t number) {
  bind_thread(number);
  own_end->spinner.cores = CHERI_JNI_CROWDED;  // Until the JVM says otherwise.
  uint64_t words[CHERI_JNI_WORDS];
  serve_until(CHERI_JNI_CLOSE_CHANNEL, words);
  send_message(CHERI_JNI_RESULT, 0, words);
  own_end = NULL;
  channel = NULL;
}

static void* run_channel(void* number) {
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, NULL);
  serve_channel((uint32_t)(uintptr_t)number);
  return NULL;
}

int open_channel(uint32_t number) {
  pthread_t thread;
  const int error = pthread_create(&thread, NULL, run_channel, (void*)(uintptr_t)number);
  return error != 0 ? error : pthread_detach(thread);
}

// Libraries detach from the JVM in destructors of their own, so this one puts itself off until their last round.
static void say_goodbye(void* round) {
  if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
    pthread_setspecific(goodbye_key, (char*)round + 1);
    return;
  }
  uint64_t words[CHERI_JNI_WORDS] = {0};
  send_message(CHERI_JNI_GOODBYE, end_shortcuts(), words);
  serve_until(CHERI_JNI_RESULT, words);
  __atomic_store_n(&own_end->is_taken, false, __ATOMIC_RELEASE);
  own_end = NULL;
  channel = NULL;
}

// Gives the new channel's number.
static uint32_t take_library_channel(void) {
  for (uint32_t number = CHERI_JNI_FIRST_LIBRARY_CHANNEL; number < CHERI_JNI_CHANNELS; ++number) {
    if (!__atomic_exchange_n(&ends[number].is_taken, true, __ATOMIC_ACQUIRE)) {
      bind_thread(number);
      pthread_setspecific(goodbye_key, (void*)1);
      return number;
    }
  }
  die(&(struct cheri_jni_last_words){.death = CHERI_JNI_DIED_OF_THREADS}, NULL);
}

uint8_t ask_jvm(uint8_t message, uint8_t note, uint64_t words[CHERI_JNI_WORDS]) {
  const int saved_errno = errno;
  const uint32_t opened = channel == NULL ? take_library_channel() : 0;
  ++own_end->depth;
  send_message(message, note, words);
  if (opened != 0) {
    GATE(SYS_write, CHERI_JNI_BELL_DESCRIPTOR, &opened, sizeof opened);
  }
  serve_until(CHERI_JNI_RESULT, words);
  --own_end->depth;
  errno = saved_errno;
  return channel->note;
}

bool prepare_channels(void) {
  errno = pthread_key_create(&goodbye_key, say_goodbye);
  return errno == 0;
}
