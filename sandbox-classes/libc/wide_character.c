// The classes, cases and widths of wide characters, which the host knows for each locale.
#include <ctype.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "sandbox-classes/libc/locale_data.h"

static word ask(enum cheri_jni_locale_query query, word subject) {
  return ask_locale(query, __cheri_jni_locale()[LC_CTYPE], subject, NULL, 0);
}

#define NUMBER(name) CLASS_##name,
enum { CHERI_JNI_CHARACTER_CLASSES(NUMBER) CLASSES };

// All locales agree on the classes of ASCII.
#define TEST(name)                                                                                   \
  int isw##name(wint_t character) {                                                                  \
    return character < 0x80 ? is##name((int)character)                                               \
                            : (int)ask(CHERI_JNI_IS_IN_CLASS, (word)CLASS_##name << 32 | character); \
  }
CHERI_JNI_CHARACTER_CLASSES(TEST)

wctype_t wctype(const char* name) {
#define NAME(name) #name,
  static const char names[][8] = {CHERI_JNI_CHARACTER_CLASSES(NAME)};
  for (int index = 0; index < CLASSES; ++index) {
    if (strcmp(name, names[index]) == 0) {
      return index + 1;
    }
  }
  return 0;
}

int iswctype(wint_t character, wctype_t type) {
  return (int)ask(CHERI_JNI_IS_IN_CLASS, (word)(type - 1) << 32 | character);
}

// Turkish has its own cases for i.
wint_t towupper(wint_t character) {
  return character < 0x80 && character != 'i' ? (wint_t)toupper((int)character) : ask(CHERI_JNI_TO_UPPER, character);
}

wint_t towlower(wint_t character) {
  return character < 0x80 && character != 'I' ? (wint_t)tolower((int)character) : ask(CHERI_JNI_TO_LOWER, character);
}

wctrans_t wctrans(const char* name) {
  return strcmp(name, "toupper") == 0 ? CHERI_JNI_TO_UPPER : (strcmp(name, "tolower") == 0 ? CHERI_JNI_TO_LOWER : 0);
}

wint_t towctrans(wint_t character, wctrans_t change) {
  return change == CHERI_JNI_TO_UPPER ? towupper(character)
                                      : (change == CHERI_JNI_TO_LOWER ? towlower(character) : character);
}

int wcwidth(wchar_t character) {
  return character >= ' ' && character <= '~' ? 1 : (int)ask(CHERI_JNI_COLUMNS, character);
}

int wcswidth(const wchar_t* text, size_t size) {
  int total = 0;
  for (; size != 0 && *text != 0; --size) {
    const int width = wcwidth(*text++);
    if (width < 0) {
      return -1;
    }
    total += width;
  }
  return total;
}

// For newlib's conversions of numbers, which only ever pass the current locale.
int iswspace_l(wint_t character, locale_t locale) { return iswspace(character); }
int iswdigit_l(wint_t character, locale_t locale) { return iswdigit(character); }
