// Ordering text as the locale does, by keys that the host makes.
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "sandbox-classes/libc/locale_data.h"

static bool orders_by_value(void) {
  const word locale = __cheri_jni_locale()[LC_COLLATE];
  return locale == 0 || strncmp(__cheri_jni_locale_text(CHERI_JNI_LOCALE_NAME, locale, 0), "C.", 2) == 0;
}

static size_t make_key(char* key, const char* text, size_t size) {
  return ask_locale(CHERI_JNI_COLLATION_KEY, __cheri_jni_locale()[LC_COLLATE], (word)text, key, size) - 1;
}

static char* new_key(const char* text) {
  const size_t guess = 16 * strlen(text) + 16;
  char* key = malloc(guess);
  const size_t size = make_key(key, text, guess) + 1;
  if (size > guess) {
    free(key);
    key = malloc(size);
    make_key(key, text, size);
  }
  return key;
}

// What the encoding lacks has no place in the order, as POSIX allows.
static char* new_wide_key(const wchar_t* text) {
  const size_t size = wcstombs(NULL, text, 0) + 1;
  if (size == 0) {
    unsupported("collate a wide character that the locale's encoding lacks");
    errno = EINVAL;
    return strdup("");
  }
  char* bytes = malloc(size);
  wcstombs(bytes, text, size);
  char* key = new_key(bytes);
  free(bytes);
  return key;
}

static int compare_and_free(char* left, char* right) {
  const int order = strcmp(left, right);
  free(left);
  free(right);
  return order;
}

int strcoll(const char* left, const char* right) {
  return orders_by_value() ? strcmp(left, right) : compare_and_free(new_key(left), new_key(right));
}

int wcscoll(const wchar_t* left, const wchar_t* right) {
  return orders_by_value() ? wcscmp(left, right) : compare_and_free(new_wide_key(left), new_wide_key(right));
}

size_t strxfrm(char* key, const char* text, size_t size) {
  return orders_by_value() ? strlcpy(key, text, size) : make_key(key, text, size);
}

size_t wcsxfrm(wchar_t* key, const wchar_t* text, size_t size) {
  if (orders_by_value()) {
    return wcslcpy(key, text, size);
  }
  char* bytes = new_wide_key(text);
  const size_t length = strlen(bytes);
  for (size_t index = 0; index <= length && length < size; ++index) {
    key[index] = (unsigned char)bytes[index];
  }
  free(bytes);
  return length;
}
