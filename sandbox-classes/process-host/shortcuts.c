#include "sandbox-classes/process-host/shortcuts.h"

#include <jni.h>
#include <stddef.h>
#include <string.h>

#include "libcheri-jni/abi/operations.h"
#include "sandbox-classes/process-host/channels.h"
#include "sandbox-classes/process-host/host.h"

#define OPERATION(name) (CHERI_JNI_ENV_FUNCTION + offsetof(struct JNINativeInterface_, name) / sizeof(void*))
#define MACHINE_OPERATION(name) (CHERI_JNI_VM_FUNCTION + offsetof(struct JNIInvokeInterface_, name) / sizeof(void*))

enum {
  // Ticks for which a foretold field or element is good: too few for the library to have waited for anything.
  FRESH_TICKS = 5000,

  // A mistake in a postponed call is reported with the frames of a later one. So a thread's first ones go at once.
  PROMPT_CALLS = 256,
};

static _Thread_local struct {
  uint8_t note;
  uint8_t postponed;
  bool was_alone;  // No other thread got a message between this one's last two.
  unsigned prompt_calls;
  uint64_t good_version;  // GetEnv has accepted it.
  const uint64_t* call;
  uint64_t call_began;
} own;

// Java may write a field and then call the library on another thread, which signals this one. A foretold value would
// be older than that signal. So it is used only if no other thread has had a message since before it was read.
static struct __attribute__((aligned(64))) {
  const void* thread;
} last_arrival;

static bool is_alone(void) { return __atomic_load_n(&last_arrival.thread, __ATOMIC_SEQ_CST) == &own; }

void note_arrival(void) {
  own.was_alone = is_alone();
  if (!own.was_alone) {
    __atomic_store_n(&last_arrival.thread, &own, __ATOMIC_SEQ_CST);
    own.note &= ~CHERI_JNI_FORETOLD;
  }
}

static const struct cheri_jni_forecast* own_forecast(void) {
  return &own_channel()->shortcuts.forecasts[cheri_jni_forecast_for(own.call[0])];
}

void begin_shortcuts(const uint64_t* words, uint8_t note) {
  own.note = note;
  if ((note & CHERI_JNI_FORETOLD) != 0) {
    own.call = words;
    __builtin_prefetch(own_forecast());
    own.call_began = own.was_alone ? __builtin_ia32_rdtsc() : 0;
  }
}

uint8_t end_shortcuts(void) {
  const uint8_t postponed = own.postponed;
  own.note = own.postponed = 0;
  return postponed;
}

static bool is_fresh(void) { return is_alone() && __builtin_ia32_rdtsc() - own.call_began < FRESH_TICKS; }

// `words` are the operation, the array, the start, the count and the target.
static bool copy_region(const uint64_t* words, uint64_t length, uint64_t element_size, const unsigned char* elements) {
  const uint64_t start = (uint32_t)words[2];
  const uint64_t count = (uint32_t)words[3];
  if (start + count > length || words[4] == 0) {
    return false;
  }
  memcpy((void*)words[4], elements + start * element_size, count * element_size);
  return true;
}

static bool is_foretold(const uint64_t* words, uint64_t* result) {
  const struct cheri_jni_forecast* forecast = own_forecast();
  for (uint64_t i = 0; i < forecast->count; ++i) {
    const struct cheri_jni_answer* answer = &forecast->answers[i];
    if (answer->operation != words[0] || own.call[1 + answer->integer] != words[1]) {
      continue;
    }
    if (answer->element_size != 0) {
      return is_fresh() &&
             copy_region(words, answer->value, answer->element_size, own_channel()->shortcuts.elements[i]);
    }
    if (answer->second == words[2]) {
      *result = answer->value;
      return answer->is_constant != 0 || is_fresh();
    }
  }
  return false;
}

static bool postpone(const uint64_t* words) {
  if ((own.note & CHERI_JNI_MAY_POSTPONE) == 0 || own.postponed == CHERI_JNI_MOST_POSTPONED) {
    return false;
  }
  if (own.prompt_calls < PROMPT_CALLS) {
    ++own.prompt_calls;
    return false;
  }
  own.note &= ~CHERI_JNI_FORETOLD;  // The reference may be one that has answers.
  own_channel()->shortcuts.postponed[own.postponed++] = (struct cheri_jni_postponed){words[0], words[1], words[2]};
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
    case OPERATION(ReleaseStringChars):
    case OPERATION(ReleaseStringUTFChars):
      return postpone(words);
    default:
      return (own.note & CHERI_JNI_FORETOLD) != 0 && is_foretold(words, result);
  }
}

EXPORTED unsigned long __cheri_jni_host_call(unsigned long operation, unsigned long first, unsigned long second,
                                             unsigned long third, unsigned long fourth, unsigned long fifth) {
  uint64_t words[CHERI_JNI_WORDS] = {operation, first, second, third, fourth, fifth};
  uint64_t result = 0;
  if ((own.note & CHERI_JNI_SETTLED) != 0 && takes_shortcut(words, &result)) {
    return result;
  }
  own.note = ask_jvm(CHERI_JNI_HOST_CALL, end_shortcuts(), words);
  if (operation == MACHINE_OPERATION(GetEnv) && words[0] == JNI_OK) {
    own.good_version = second;
  }
  return words[0];
}
