#include "sandbox-classes/process-guest/host_calls.h"

#include <jni.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "libcheri-jni/abi/operations.h"
#include "libcheri-jni/abi/primitive_types.h"
#include "sandbox-classes/binary-guest/requests.h"
#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/process-guest/channels.h"

enum {
  // A mistake in a postponed call is reported with the frames of a later one. So a thread's first ones go at once.
  PROMPT_CALLS = 256,
  // The rest of the list is for giving back prefetched strings.
  MOST_POSTPONED_BY_LIBRARY = CHERI_JNI_MOST_POSTPONED - CHERI_JNI_MOST_ANSWERS,
  STAGING_SIZE = 8 << 10,
};

// An array that the thread's latest crossing made. No other thread can have seen it.
struct new_array {
  uint64_t handle;
  uint64_t fill_operation;
  jsize length;
  unsigned element_size;
};

static _Thread_local struct {
  uint8_t postponed;
  unsigned prompt_calls;
  uint64_t good_version;                      // GetEnv has accepted it.
  const struct cheri_jni_prefetch* prefetch;  // If the call came with answers, until the next crossing.
  const uint64_t* call;                       // Its message, until it returns.
  uint64_t strings[CHERI_JNI_MOST_ANSWERS];   // For each answer, the characters that the library has taken.
  unsigned taken;                             // The same as bits, which stay when it releases them.
  struct new_array new_array;
  size_t staged;  // Bytes that postponed calls point to.
} own;

// Zero unless the operation lends a string's characters.
static uint64_t release_for(uint64_t operation) {
  return operation == OPERATION(GetStringUTFChars) ? OPERATION(ReleaseStringUTFChars)
         : operation == OPERATION(GetStringChars)  ? OPERATION(ReleaseStringChars)
                                                   : 0;
}

static void add_postponed(const uint64_t* words) {
  memcpy(&own_channel->shortcuts.postponed[own.postponed++], words, sizeof(struct cheri_jni_postponed));
}

void begin_shortcuts(const uint64_t* words, uint8_t note) {
  host_note = note;
  if ((note & CHERI_JNI_PREFETCHED) != 0) {
    own.call = words;
    own.taken = 0;
    own.prefetch = &own_channel->shortcuts.prefetches[cheri_jni_prefetch_index(words[0])];
    __builtin_prefetch(own.prefetch);
  }
}

static void give_back_untaken_strings(void) {
  const struct cheri_jni_prefetch* prefetch = own.prefetch;
  for (unsigned i = 0; i < prefetch->count; ++i) {
    const uint64_t release = release_for(prefetch->answers[i].operation);
    if (release != 0 && (own.taken & 1U << i) == 0) {
      add_postponed((const uint64_t[CHERI_JNI_WORDS]){release, 0, prefetch->answers[i].value});
    }
  }
}

uint8_t end_shortcuts(void) {
  if (own.prefetch != NULL) {
    give_back_untaken_strings();
    own.prefetch = NULL;
  }
  const uint8_t postponed = own.postponed;
  host_note = own.postponed = 0;
  own.new_array.handle = own.staged = 0;
  return postponed;
}

// Each loan is given once. `is_copy` is the library's.
static bool take_string(unsigned answer, uint64_t characters, jboolean* is_copy) {
  const jboolean yes = JNI_TRUE;
  if ((own.taken & 1U << answer) != 0 || (is_copy != NULL && try_copy(is_copy, &yes, 1) != 1)) {
    return false;
  }
  own.taken |= 1U << answer;
  own.strings[answer] = characters;
  return true;
}

static uint64_t word_of_call(uint32_t index) {
  if (index < CHERI_JNI_FIRST_STACK_WORD) {
    return own.call[1 + index];
  }
  uint64_t word = 0;
  memcpy(&word, &own_channel->buffer[(index - CHERI_JNI_FIRST_STACK_WORD) * sizeof word], sizeof word);
  return word;
}

static bool is_prefetched(const uint64_t* words, uint64_t* result) {
  const struct cheri_jni_prefetch* prefetch = own.prefetch;
  for (unsigned i = 0; i < prefetch->count; ++i) {
    const struct cheri_jni_answer* answer = &prefetch->answers[i];
    if (answer->operation == words[0] && word_of_call(answer->integer) == words[1]) {
      *result = answer->value;
      return release_for(words[0]) == 0 || take_string(i, answer->value, (jboolean*)words[2]);
    }
  }
  return false;
}

static bool may_postpone(void) {
  return (host_note & CHERI_JNI_MAY_POSTPONE) != 0 && own.postponed < MOST_POSTPONED_BY_LIBRARY;
}

static bool postpone_deletion(const uint64_t* words) {
  if (!may_postpone()) {
    return false;
  }
  if (own.prompt_calls < PROMPT_CALLS) {
    ++own.prompt_calls;
    return false;
  }
  host_note &= ~CHERI_JNI_PREFETCHED;  // The reference may be one that has answers.
  own.new_array.handle = words[1] == own.new_array.handle ? 0 : own.new_array.handle;
  add_postponed(words);
  return true;
}

// Only a prefetched string is known to be short. A long one would go on counting against the memory limit.
static bool postpone_release(const uint64_t* words) {
  for (uint64_t* string = own.strings; string < own.strings + CHERI_JNI_MOST_ANSWERS; ++string) {
    if (*string != 0 && *string == words[2]) {
      *string = 0;
      const bool postpones = may_postpone();
      if (postpones) {
        add_postponed(words);
      }
      return postpones;
    }
  }
  return false;
}

// The library may change its elements as soon as this returns, so the JVM is sent to a copy. Null if there is no room.
static const char* stage(const void* elements, size_t size) {
  static char* areas[CHERI_JNI_CHANNELS];
  char** area = &areas[own_channel - shared->channels];
  if (*area == NULL) {
    *area = malloc(STAGING_SIZE);
  }
  if (*area == NULL || size > STAGING_SIZE - own.staged || try_copy(*area + own.staged, elements, size) != size) {
    return NULL;
  }
  own.staged += size;
  return *area + own.staged - size;
}

// For Set<Type>ArrayRegion on the new array. It cannot throw if it is within bounds.
static bool postpone_filling(const uint64_t* words) {
  const jsize start = (jsize)words[2];
  const jsize count = (jsize)words[3];
  if (!may_postpone() || start < 0 || count < 0 || count > own.new_array.length - start) {
    return false;
  }
  const char* copy = stage((const void*)words[4], (size_t)count * own.new_array.element_size);
  if (copy != NULL) {
    add_postponed((const uint64_t[CHERI_JNI_WORDS]){words[0], words[1], words[2], words[3], (uint64_t)copy});
  }
  return copy != NULL;
}

static void note_if_new_array(uint64_t operation, jsize length, uint64_t handle) {
#define SIZE(Name, type, member) sizeof(type),
  static const unsigned char sizes[] = {CHERI_JNI_EACH_PRIMITIVE(SIZE)};
  const uint64_t type = operation - OPERATION(NewBooleanArray);
  if (type < sizeof sizes) {
    own.new_array = (struct new_array){handle, OPERATION(SetBooleanArrayRegion) + type, length, sizes[type]};
  }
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
      return postpone_deletion(words);
    case OPERATION(ReleaseStringChars):
    case OPERATION(ReleaseStringUTFChars):
      return postpone_release(words);
    default:
      if (own.new_array.handle != 0 && words[0] == own.new_array.fill_operation && words[1] == own.new_array.handle) {
        return postpone_filling(words);
      }
      return (host_note & CHERI_JNI_PREFETCHED) != 0 && is_prefetched(words, result);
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
  note_if_new_array(operation, (jsize)first, words[0]);
  return words[0];
}
