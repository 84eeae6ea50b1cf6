// What strftime and strptime agree on.
#ifndef CHERI_JNI_LIBC_TIME_PATTERNS_H
#define CHERI_JNI_LIBC_TIME_PATTERNS_H

#include <stdbool.h>
#include <string.h>

#include "sandbox-classes/libc/locale_data.h"

// The pattern that a conversion is short for, or null.
static inline const char* pattern_for(char conversion) {
  switch (conversion) {
    case 'c':
      return locale_item(D_T_FMT);
    case 'x':
      return locale_item(D_FMT);
    case 'X':
      return locale_item(T_FMT);
    case 'r':
      return *locale_item(T_FMT_AMPM) != '\0' ? locale_item(T_FMT_AMPM) : "%I:%M:%S %p";
    case 'D':
      return "%m/%d/%y";
    case 'F':
      return "%Y-%m-%d";
    case 'R':
      return "%H:%M";
    case 'T':
      return "%H:%M:%S";
    default:
      return NULL;
  }
}

// E and O change nothing in most locales.
static inline bool supports_modifier(char modifier, char conversion) {
  const bool needs_era = modifier == 'E' && *locale_item(ERA) != '\0';
  const bool needs_digits = modifier == 'O' && strchr("bBhp", conversion) == NULL && *locale_item(ALT_DIGITS) != '\0';
  if (needs_era || needs_digits) {
    unsupported("use a locale's own eras or digits in a date");
  }
  return !needs_era && !needs_digits;
}

#endif
