#include "sandbox-classes/process-guest/channels.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>

#include "libcheri-jni/binary/process/turns.h"
#include "sandbox-classes/binary-guest/runtime.h"

enum { SPARE_CHANNEL = CHERI_JNI_CHANNELS - 1 };

// The sandbox's own record of a channel, a cache line apart from the next.
static struct __attribute__((aligned(64))) end {
  bool is_taken;  // Kept for library threads only.
  pid_t thread;
  int depth;  // Requests being served, and host calls being awaited.
  struct cheri_jni_waiter waiter;
  uint64_t name[2];  // Of the JVM's thread.
} ends[CHERI_JNI_CHANNELS];

static _Thread_local struct end* own_end;
_Thread_local uint8_t host_note;
static request_handler* serve_request;
static pthread_key_t library_thread_key;

// Threads whose channel the JVM has closed, and whose destructors have yet to finish.
static unsigned ending_threads;
static pthread_key_t ending_key;

void send_event(uint32_t event) { RAW_SYSCALL(SYS_write, CHERI_JNI_EVENT_DESCRIPTOR, &event, sizeof event); }

int call_depth(void) { return own_end->depth; }

void for_each_other_busy_thread(void (*action)(pid_t thread)) {
  for (const struct end* end = ends; end < ends + CHERI_JNI_CHANNELS; ++end) {
    if (end != own_end && __atomic_load_n(&end->depth, __ATOMIC_RELAXED) != 0) {
      action(end->thread);
    }
  }
}

// This file makes its system calls raw. The C library's functions would show in the frames of a thread that is stopped
// while it waits.
static int yield(void) { return (int)RAW_SYSCALL(SYS_sched_yield); }

static void bind_thread(uint32_t number) {
  own_end = &ends[number];
  own_end->waiter = cheri_jni_new_waiter(yield);
  own_channel = &shared->channels[number];
  own_end->thread = (pid_t)RAW_SYSCALL(SYS_gettid);
  own_channel->thread = (uint32_t)own_end->thread;
}

static void unbind_thread(void) {
  __atomic_store_n(&own_end->is_taken, false, __ATOMIC_RELEASE);
  own_end = NULL;
  own_channel = NULL;
  host_note = 0;
}

static void send_message(uint8_t message, uint8_t note, const uint64_t* words) {
  if (cheri_jni_pass_turn(own_channel, CHERI_JNI_JVM_TURN, message, note, words)) {
    RAW_SYSCALL(SYS_futex, &own_channel->turn, FUTEX_WAKE, INT32_MAX);
  }
}

static uint8_t receive_on(struct cheri_jni_channel* from, struct cheri_jni_waiter* waiter, uint64_t* words) {
  if (!cheri_jni_wait_awake(from, CHERI_JNI_SANDBOX_TURN, waiter)) {
    while (!cheri_jni_has_turn(from, CHERI_JNI_SANDBOX_TURN)) {
      if (cheri_jni_announce_sleep(from, CHERI_JNI_JVM_TURN) == (CHERI_JNI_JVM_TURN | CHERI_JNI_ASLEEP)) {
        RAW_SYSCALL(SYS_futex, &from->turn, FUTEX_WAIT, CHERI_JNI_JVM_TURN | CHERI_JNI_ASLEEP);
      }
    }
  }
  memcpy(words, from->words, sizeof from->words);
  return from->message;
}

// Serves requests until `last` arrives, and leaves its words. Says no if the JVM refuses the channel instead.
static bool serve_until(uint8_t last, uint64_t* words) {
  for (;;) {
    const uint8_t message = receive_on(own_channel, &own_end->waiter, words);
    if (message == last || message == CHERI_JNI_REFUSED) {
      return message == last;
    }
    const int depth = own_end->depth++;
    uint8_t note = own_channel->note;
    const uint8_t answer = serve_request(message, &note, words);
    own_end->depth = depth;
    send_message(answer, note, words);
  }
}

static void* run_channel(void* number) {
  bind_thread((uint32_t)(uintptr_t)number);
  RAW_SYSCALL(SYS_prctl, PR_SET_NAME, own_end->name);
  uint64_t words[CHERI_JNI_WORDS];
  serve_until(CHERI_JNI_CLOSE_CHANNEL, words);
  __atomic_add_fetch(&ending_threads, 1, __ATOMIC_SEQ_CST);
  pthread_setspecific(ending_key, (void*)1);
  send_message(CHERI_JNI_RESULT, 0, words);
  unbind_thread();
  return NULL;
}

// A signal to the process goes to its first thread, in a JVM as here, so the library's handlers may run on this one.
// The control channel is therefore not its own channel, which they would use to reach the JVM.
void serve_control_channel(void) {
  struct cheri_jni_channel* control = &shared->channels[CHERI_JNI_CONTROL_CHANNEL];
  struct cheri_jni_waiter waiter = cheri_jni_new_waiter(yield);
  for (;;) {
    uint64_t words[CHERI_JNI_WORDS];
    receive_on(control, &waiter, words);
    memcpy(ends[words[0]].name, &words[1], sizeof ends->name);
    pthread_t thread;
    const int error = pthread_create(&thread, NULL, run_channel, (void*)words[0]);
    words[0] = (uint64_t)(error != 0 ? error : pthread_detach(thread));
    cheri_jni_send(control, CHERI_JNI_JVM_TURN, CHERI_JNI_RESULT, 0, words);
  }
}

static void leave_library_channel(void) {
  uint64_t words[CHERI_JNI_WORDS] = {0};
  send_message(CHERI_JNI_THREAD_END, 0, words);
  serve_until(CHERI_JNI_RESULT, words);
  unbind_thread();
}

// Puts a key's destructor off until the last round, after the library's own. Says whether that has come.
static bool is_last_round(pthread_key_t key, void* round) {
  if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
    pthread_setspecific(key, (char*)round + 1);
    return false;
  }
  return true;
}

// Libraries detach from the JVM in destructors of their own.
static void end_library_thread(void* round) {
  if (is_last_round(library_thread_key, round)) {
    leave_library_channel();
  }
}

static void note_thread_ended(void* round) {
  if (is_last_round(ending_key, round)) {
    __atomic_sub_fetch(&ending_threads, 1, __ATOMIC_SEQ_CST);
  }
}

static bool is_any_thread_ending(void) {
  for (uint32_t number = CHERI_JNI_CONTROL_CHANNEL + 1; number < CHERI_JNI_FIRST_LIBRARY_CHANNEL; ++number) {
    if (ends[number].thread != 0 &&
        __atomic_load_n(&shared->channels[number].message, __ATOMIC_SEQ_CST) == CHERI_JNI_CLOSE_CHANNEL) {
      return true;
    }
  }
  return __atomic_load_n(&ending_threads, __ATOMIC_SEQ_CST) != 0;
}

void await_ending_threads(void) {
  while (is_any_thread_ending()) {
    usleep(200);
  }
}

// Gives its number, or 0 if none is free.
static uint32_t take_library_channel(void) {
  for (uint32_t number = CHERI_JNI_FIRST_LIBRARY_CHANNEL; number < SPARE_CHANNEL; ++number) {
    if (!__atomic_exchange_n(&ends[number].is_taken, true, __ATOMIC_ACQUIRE)) {
      return number;
    }
  }
  return 0;
}

// Says whether the JVM serves the new channel, and so has answered.
static bool ask_on_new_channel(uint32_t number, uint8_t message, uint8_t note, uint64_t* words) {
  bind_thread(number);
  ++own_end->depth;
  send_message(message, note, words);
  send_event(number);
  const bool is_served = serve_until(CHERI_JNI_RESULT, words);
  --own_end->depth;
  if (!is_served) {
    unbind_thread();
  }
  return is_served;
}

// Touching a shadow copy cannot fail as attaching can, so threads with no channel take turns at the spare one.
static bool ask_on_spare_channel(uint8_t message, uint64_t* words) {
  static uint32_t spare_lock;
  HOLD_UNTIL_RETURN(spare_lock);
  const bool is_served = ask_on_new_channel(SPARE_CHANNEL, message, 0, words);
  if (is_served) {
    leave_library_channel();
  }
  return is_served;
}

static bool ask_first_time(uint8_t message, uint8_t note, uint64_t* words) {
  const uint32_t number = take_library_channel();
  if (number == 0) {
    return message != CHERI_JNI_HOST_CALL && ask_on_spare_channel(message, words);
  }
  if (!ask_on_new_channel(number, message, note, words)) {
    return false;
  }
  pthread_setspecific(library_thread_key, (void*)1);
  return true;
}

bool ask_host(uint8_t message, uint8_t note, uint64_t words[CHERI_JNI_WORDS]) {
  const int saved_errno = errno;
  bool is_served = true;
  if (own_channel == NULL) {
    is_served = ask_first_time(message, note, words);
  } else {
    ++own_end->depth;
    send_message(message, note, words);
    serve_until(CHERI_JNI_RESULT, words);
    --own_end->depth;
  }
  errno = saved_errno;
  return is_served;
}

bool ask_to_activate(uint64_t words[CHERI_JNI_WORDS]) { return ask_host(CHERI_JNI_ACTIVATE, 0, words); }

bool prepare_channels(request_handler* serve) {
  serve_request = serve;
  errno = pthread_key_create(&library_thread_key, end_library_thread);
  errno = errno != 0 ? errno : pthread_key_create(&ending_key, note_thread_ended);
  return errno == 0;
}
