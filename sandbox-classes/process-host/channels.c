#include "sandbox-classes/process-host/channels.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "libcheri-jni/abi/process_turn.h"
#include "sandbox-classes/process-host/death.h"
#include "sandbox-classes/process-host/host.h"
#include "sandbox-classes/process-host/requests.h"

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

static void send_message(uint8_t message) {
  channel->message = message;
  cheri_jni_pass_turn(channel, CHERI_JNI_JVM_TURN);
}

static uint8_t receive_message(void) {
  struct cheri_jni_spinner* spinner = &own_end->spinner;
  if (!cheri_jni_spin(channel, CHERI_JNI_SANDBOX_TURN, spinner)) {
    while (!cheri_jni_has_turn(channel, CHERI_JNI_SANDBOX_TURN)) {
      if (cheri_jni_announce_sleep(channel, CHERI_JNI_JVM_TURN) == (CHERI_JNI_JVM_TURN | CHERI_JNI_ASLEEP)) {
        GATE(SYS_futex, &channel->turn, FUTEX_WAIT, CHERI_JNI_JVM_TURN | CHERI_JNI_ASLEEP);
      }
    }
  }
  spinner->other_cpu = channel->cpu;
  spinner->crowded = channel->crowded != 0;
  return channel->message;
}

// Serves requests until `last` arrives.
static void serve_until(uint8_t last) {
  for (uint8_t message = receive_message(); message != last; message = receive_message()) {
    const int depth = own_end->depth++;
    const uint8_t answer = serve_request(channel, message);
    own_end->depth = depth;
    send_message(answer);
  }
}

void serve_channel(uint32_t number) {
  bind_thread(number);
  own_end->spinner.crowded = true;  // Until the JVM says otherwise.
  serve_until(CHERI_JNI_CLOSE_CHANNEL);
  send_message(CHERI_JNI_RESULT);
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
  send_message(CHERI_JNI_GOODBYE);
  serve_until(CHERI_JNI_RESULT);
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

const uint64_t* ask_jvm(uint8_t message, const uint64_t words[6]) {
  const int saved_errno = errno;
  const uint32_t opened = channel == NULL ? take_library_channel() : 0;
  memcpy(channel->words, words, 6 * sizeof *words);
  ++own_end->depth;
  send_message(message);
  if (opened != 0) {
    GATE(SYS_write, CHERI_JNI_BELL_DESCRIPTOR, &opened, sizeof opened);
  }
  serve_until(CHERI_JNI_RESULT);
  --own_end->depth;
  errno = saved_errno;
  return channel->words;
}

EXPORTED unsigned long __cheri_jni_host_call(unsigned long operation, unsigned long first, unsigned long second,
                                             unsigned long third, unsigned long fourth, unsigned long fifth) {
  return ask_jvm(CHERI_JNI_HOST_CALL, (const uint64_t[]){operation, first, second, third, fourth, fifth})[0];
}

bool prepare_channels(void) {
  errno = pthread_key_create(&goodbye_key, say_goodbye);
  return errno == 0;
}
