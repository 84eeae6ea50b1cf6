// What the current locale says: its items, how it writes numbers, and its texts for errors.
#include "sandbox-classes/libc/locale_data.h"

#include <libc/locale/setlocale.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { GROUPING = 0x10002, FIRST_MONETARY_TEXT = 0x40000, FIRST_MONETARY_NUMBER = 0x40007, LAST_ERROR = 133 };

// Asked for at first use, so that an instance that needs no locale pays nothing. Threads that race get the same.
uint16_t* __cheri_jni_locale(void) {
  static uint16_t locales[CHERI_JNI_LOCALE_CATEGORIES];
  static bool is_known;
  if (!__atomic_load_n(&is_known, __ATOMIC_ACQUIRE)) {
    ask_locale(CHERI_JNI_FIRST_LOCALES, 0, 0, locales, sizeof locales);
    __atomic_store_n(&is_known, true, __ATOMIC_RELEASE);
  }
  return locales;
}

char* __cheri_jni_locale_text(enum cheri_jni_locale_query query, word locale, word subject) {
  enum { LISTS = 16 };
  static struct answer {
    struct answer* next;
    word question;
    char text[];
  }* lists[LISTS];
  const word question = (word)query << 48 | locale << 32 | (uint32_t)subject;
  struct answer** list = &lists[subject % LISTS];
  struct answer* answer = __atomic_load_n(list, __ATOMIC_ACQUIRE);
  while (answer != NULL && answer->question != question) {
    answer = answer->next;
  }
  if (answer == NULL) {
    const size_t size = ask_locale(query, locale, subject, NULL, 0);
    answer = (struct answer*)HOST_CALL(CHERI_JNI_ALLOCATE, sizeof *answer + size);
    *answer = (struct answer){__atomic_load_n(list, __ATOMIC_RELAXED), question};
    ask_locale(query, locale, subject, answer->text, size);
    while (!__atomic_compare_exchange_n(list, &answer->next, answer, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
    }
  }
  return answer->text;
}

char* nl_langinfo(nl_item item) { return item >= 0 && item >> 16 < LC_ALL ? locale_item(item) : ""; }

// Every printf and strtod comes here. As in glibc, setlocale must not run meanwhile.
const struct lc_numeric_T* __cheri_jni_numeric_locale(void) {
  static struct lc_numeric_T numbers = {".", "", ""};
  static uint16_t numbers_are_for;
  const uint16_t locale = __cheri_jni_locale()[LC_NUMERIC];
  if (locale != __atomic_load_n(&numbers_are_for, __ATOMIC_ACQUIRE)) {
    numbers = (struct lc_numeric_T){locale_item(RADIXCHAR), locale_item(THOUSEP), locale_item(GROUPING)};
    __atomic_store_n(&numbers_are_for, locale, __ATOMIC_RELEASE);
  }
  return &numbers;
}

// glibc has -1 where C asks for CHAR_MAX.
static char monetary_number(int index) {
  const char value = *locale_item(FIRST_MONETARY_NUMBER + index);
  return (char)(value == -1 ? CHAR_MAX : value);
}

static char* grouping(const char* sizes) { return *sizes == CHAR_MAX || *sizes == -1 ? "" : (char*)sizes; }

struct lconv* localeconv(void) {
  static struct lconv result;
  const struct lc_numeric_T* numbers = __cheri_jni_numeric_locale();
  result = (struct lconv){
      .decimal_point = (char*)numbers->decimal_point,
      .thousands_sep = (char*)numbers->thousands_sep,
      .grouping = grouping(numbers->grouping),
      .int_curr_symbol = locale_item(FIRST_MONETARY_TEXT),
      .currency_symbol = locale_item(FIRST_MONETARY_TEXT + 1),
      .mon_decimal_point = locale_item(FIRST_MONETARY_TEXT + 2),
      .mon_thousands_sep = locale_item(FIRST_MONETARY_TEXT + 3),
      .mon_grouping = grouping(locale_item(FIRST_MONETARY_TEXT + 4)),
      .positive_sign = locale_item(FIRST_MONETARY_TEXT + 5),
      .negative_sign = locale_item(FIRST_MONETARY_TEXT + 6),
      .int_frac_digits = monetary_number(0),
      .frac_digits = monetary_number(1),
      .p_cs_precedes = monetary_number(2),
      .p_sep_by_space = monetary_number(3),
      .n_cs_precedes = monetary_number(4),
      .n_sep_by_space = monetary_number(5),
      .p_sign_posn = monetary_number(6),
      .n_sign_posn = monetary_number(7),
      .int_p_cs_precedes = monetary_number(9),
      .int_p_sep_by_space = monetary_number(10),
      .int_n_cs_precedes = monetary_number(11),
      .int_n_sep_by_space = monetary_number(12),
      .int_p_sign_posn = monetary_number(13),
      .int_n_sign_posn = monetary_number(14),
  };
  return &result;
}

// The texts of unknown numbers are not kept, as there is no end to them.
static char* message(enum cheri_jni_locale_query query, int number) {
  static _Thread_local char buffers[2][128];
  char* unknown = buffers[query == CHERI_JNI_SIGNAL_TEXT];
  const word locale = __cheri_jni_locale()[LC_MESSAGES];
  if (number >= 0 && number <= LAST_ERROR) {
    return __cheri_jni_locale_text(query, locale, number);
  }
  ask_locale(query, locale, number, unknown, sizeof buffers[0]);
  return unknown;
}

char* _strerror_r(struct _reent* state, int error, int is_internal, int* failure) {
  return message(CHERI_JNI_ERROR_TEXT, error);
}
char* strerror(int error) { return message(CHERI_JNI_ERROR_TEXT, error); }
char* strsignal(int number) { return message(CHERI_JNI_SIGNAL_TEXT, number); }

char* strerror_r(int error, char* buffer, size_t size) {
  char* text = message(CHERI_JNI_ERROR_TEXT, error);
  return error >= 0 && error <= LAST_ERROR ? text : (strlcpy(buffer, text, size), buffer);
}

int __xpg_strerror_r(int error, char* buffer, size_t size) {
  const bool fits = strlcpy(buffer, message(CHERI_JNI_ERROR_TEXT, error), size) < size;
  return error < 0 || error > LAST_ERROR ? EINVAL : (fits ? 0 : ERANGE);
}
