// What a capability sandbox's C library can ask about locales and the machine. C and C++ share this file. The numbers
// are part of the .sandbox format. Categories and items are numbered as in glibc.
#ifndef CHERI_JNI_ABI_LOCALE_H
#define CHERI_JNI_ABI_LOCALE_H

enum { CHERI_JNI_LOCALE_CATEGORIES = 13 };  // With LC_ALL's own place.

// A locale is 16 bits: its encoding, above a number. Zero is "C".
enum cheri_jni_encoding { CHERI_JNI_ASCII = 0, CHERI_JNI_UTF8 = 1, CHERI_JNI_OTHER_ENCODING = 2 };
enum { CHERI_JNI_ENCODING_SHIFT = 8, CHERI_JNI_NO_LOCALE = 0xFFFF };

// The words of CHERI_JNI_LOCALE are (query, locale, subject, buffer, size). A query for bytes gives how many there are,
// with the NUL of a text, and writes them if they fit.
enum cheri_jni_locale_query {
  CHERI_JNI_FIRST_LOCALES = 0,  // -> bytes: the locale of each category when the instance starts
  CHERI_JNI_FIND_LOCALE = 1,    // (name) -> a locale, or CHERI_JNI_NO_LOCALE
  CHERI_JNI_LOCALE_NAME = 2,    // -> text
  CHERI_JNI_LOCALE_ITEM = 3,    // (item) -> text, as from nl_langinfo
  CHERI_JNI_ERROR_TEXT = 4,     // (errno) -> text
  CHERI_JNI_SIGNAL_TEXT = 5,    // (signal) -> text
  CHERI_JNI_COLLATION_KEY = 6,  // (string) -> text, as from strxfrm
  CHERI_JNI_IS_IN_CLASS = 7,    // (character, with a class above its 32 bits) -> whether it is
  CHERI_JNI_TO_UPPER = 8,       // (character) -> character
  CHERI_JNI_TO_LOWER = 9,       //
  CHERI_JNI_COLUMNS = 10,       // (character) -> as from wcwidth
};

// A class is its place in this list.
#define CHERI_JNI_CHARACTER_CLASSES(EACH) \
  EACH(alnum)                             \
  EACH(alpha)                             \
  EACH(blank)                             \
  EACH(cntrl)                             \
  EACH(digit)                             \
  EACH(graph)                             \
  EACH(lower)                             \
  EACH(print)                             \
  EACH(punct)                             \
  EACH(space)                             \
  EACH(upper)                             \
  EACH(xdigit)

#endif
