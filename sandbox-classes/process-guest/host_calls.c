#include "sandbox-classes/process-guest/host_calls.h"

#include <jni.h>
#include <stdbool.h>
#include <stddef.h>

#include "libcheri-jni/abi/operations.h"
#include "sandbox-classes/process-guest/channels.h"
#include "sandbox-classes/process-guest/crash.h"
#include "sandbox-classes/process-guest/runtime.h"

#define OPERATION(name) (CHERI_JNI_ENV_FUNCTION + offsetof(struct JNINativeInterface_, name) / sizeof(void*))
#define MACHINE_OPERATION(name) (CHERI_JNI_VM_FUNCTION + offsetof(struct JNIInvokeInterface_, name) / sizeof(void*))

// A mistake in a postponed call is reported with the frames of a later one. So a thread's first ones go at once.
enum { PROMPT_CALLS = 256 };

static _Thread_local struct {
  uint8_t postponed;
  unsigned prompt_calls;
  uint64_t good_version;  // GetEnv has accepted it.
  const uint64_t* call;
} own;

static const struct cheri_jni_prefetch* own_prefetch(void) {
  return &own_channel->shortcuts.prefetches[cheri_jni_prefetch_index(own.call[0])];
}

void begin_shortcuts(const uint64_t* words, uint8_t note) {
  host_note = note;
  if ((note & CHERI_JNI_PREFETCHED) != 0) {
    own.call = words;
    __builtin_prefetch(own_prefetch());
  }
}

uint8_t end_shortcuts(void) {
  const uint8_t postponed = own.postponed;
  host_note = own.postponed = 0;
  return postponed;
}

static bool is_prefetched(const uint64_t* words, uint64_t* result) {
  const struct cheri_jni_prefetch* prefetch = own_prefetch();
  for (const struct cheri_jni_answer* answer = prefetch->answers; answer < prefetch->answers + prefetch->count;
       ++answer) {
    if (answer->operation == words[0] && own.call[1 + answer->integer] == words[1]) {
      *result = answer->value;
      return true;
    }
  }
  return false;
}

static bool postpone(const uint64_t* words) {
  if ((host_note & CHERI_JNI_MAY_POSTPONE) == 0 || own.postponed == CHERI_JNI_MOST_POSTPONED) {
    return false;
  }
  if (own.prompt_calls < PROMPT_CALLS) {
    ++own.prompt_calls;
    return false;
  }
  host_note &= ~CHERI_JNI_PREFETCHED;  // The reference may be one that has answers.
  own_channel->shortcuts.postponed[own.postponed++] = (struct cheri_jni_postponed){words[0], words[1]};
  return true;
}

// For a settled thread. `result` starts as zero, which is also JNI_OK.
static bool takes_shortcut(const uint64_t* words, uint64_t* result) {
  switch (words[0]) {
    case OPERATION(ExceptionCheck):
    case OPERATION(ExceptionOccurred):
    case OPERATION(ExceptionClear):
    case MACHINE_OPERATION(AttachCurrentThread):
    case MACHINE_OPERATION(AttachCurrentThreadAsDaemon):
      return true;
    case MACHINE_OPERATION(GetEnv):
      return own.good_version != 0 && words[2] == own.good_version;
    case OPERATION(DeleteLocalRef):
      return postpone(words);
    default:
      return (host_note & CHERI_JNI_PREFETCHED) != 0 && is_prefetched(words, result);
  }
}

// A thread with no channel is not attached, and cannot be.
static uint64_t answer_as_detached(uint64_t operation) {
  switch (operation) {
    case MACHINE_OPERATION(GetEnv):
      return (uint64_t)JNI_EDETACHED;
    case MACHINE_OPERATION(DetachCurrentThread):
      return JNI_OK;
    case MACHINE_OPERATION(AttachCurrentThread):
    case MACHINE_OPERATION(AttachCurrentThreadAsDaemon):
      give_notice(CHERI_JNI_NOTICE_THREAD_NOT_SERVED);
      return (uint64_t)JNI_ERR;
    default:
      die_unserved();
  }
}

EXPORTED unsigned long __cheri_jni_host_call(unsigned long operation, unsigned long first, unsigned long second,
                                             unsigned long third, unsigned long fourth, unsigned long fifth) {
  uint64_t words[CHERI_JNI_WORDS] = {operation, first, second, third, fourth, fifth};
  uint64_t result = 0;
  if ((host_note & CHERI_JNI_SETTLED) != 0 && takes_shortcut(words, &result)) {
    return result;
  }
  if (!ask_host(CHERI_JNI_HOST_CALL, end_shortcuts(), words)) {
    return answer_as_detached(operation);
  }
  host_note = own_channel->note;
  if (operation == MACHINE_OPERATION(GetEnv) && words[0] == JNI_OK) {
    own.good_version = second;
  }
  return words[0];
}
