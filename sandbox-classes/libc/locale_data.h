// The current locale. Its data is the host's.
#ifndef CHERI_JNI_LIBC_LOCALE_DATA_H
#define CHERI_JNI_LIBC_LOCALE_DATA_H

#include <langinfo.h>
#include <locale.h>
#include <stdint.h>

#include "libcheri-jni/abi/locale.h"
#include "sandbox-classes/libc/host.h"

// The names of months where they stand alone, which some languages spell otherwise.
enum { LONE_MON_1 = 0x2006F, LONE_ABMON_1 = 0x20087 };

// Each category's locale.
uint16_t* __cheri_jni_locale(void);

// The host's answer, which is kept for as long as the instance lives.
char* __cheri_jni_locale_text(enum cheri_jni_locale_query query, word locale, word subject);

static inline word ask_locale(enum cheri_jni_locale_query query, word locale, word subject, void* buffer, size_t size) {
  return __cheri_jni_host_call(CHERI_JNI_LOCALE, query, locale, subject, (word)buffer, size);
}

static inline enum cheri_jni_encoding encoding_of(word locale) { return locale >> CHERI_JNI_ENCODING_SHIFT; }
static inline enum cheri_jni_encoding current_encoding(void) { return encoding_of(__cheri_jni_locale()[LC_CTYPE]); }

// A program may have an nl_langinfo of its own. An item's upper half is its category.
static inline char* locale_item(nl_item item) {
  return __cheri_jni_locale_text(CHERI_JNI_LOCALE_ITEM, __cheri_jni_locale()[item >> 16], item);
}

#endif
