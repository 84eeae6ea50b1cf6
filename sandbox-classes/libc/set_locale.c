// Choosing a locale. On its own, because it links the environment.
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "sandbox-classes/libc/locale_data.h"

enum { CATEGORIES = CHERI_JNI_LOCALE_CATEGORIES, LONGEST_NAME = 80 };

static const char* const category_names[CATEGORIES] = {
    "LC_CTYPE", "LC_NUMERIC", "LC_TIME",    "LC_COLLATE",   "LC_MONETARY",    "LC_MESSAGES",      "LC_ALL",
    "LC_PAPER", "LC_NAME",    "LC_ADDRESS", "LC_TELEPHONE", "LC_MEASUREMENT", "LC_IDENTIFICATION"};

static const char* name_in_environment(int category) {
  const char* const variables[] = {"LC_ALL", category_names[category], "LANG"};
  for (size_t i = 0; i < sizeof variables / sizeof variables[0]; ++i) {
    const char* name = getenv(variables[i]);
    if (name != NULL && *name != '\0') {
      return name;
    }
  }
  return "C";
}

// A name may also be a list, as `name_of_all` writes it.
static word find(int category, const char* name) {
  char part[LONGEST_NAME] = "";
  if (strchr(name, ';') != NULL) {
    const char* start = strstr(name, category_names[category]);
    start = start != NULL ? strchr(start, '=') : NULL;
    if (start != NULL) {
      const size_t size = strcspn(start + 1, ";") + 1;
      strlcpy(part, start + 1, size < sizeof part ? size : sizeof part);
    }
    name = part;
  } else if (*name == '\0') {
    name = name_in_environment(category);
  }
  const word locale = ask_locale(CHERI_JNI_FIND_LOCALE, 0, (word)name, NULL, 0);
  if (category == LC_CTYPE && encoding_of(locale) == CHERI_JNI_OTHER_ENCODING) {
    unsupported("use a locale whose encoding is neither UTF-8 nor ASCII");
    return CHERI_JNI_NO_LOCALE;
  }
  return locale;
}

static char* name_of(word locale) { return __cheri_jni_locale_text(CHERI_JNI_LOCALE_NAME, locale, 0); }

static char* name_of_all(const uint16_t* locales) {
  static char* list;
  char text[CATEGORIES * 2 * LONGEST_NAME];
  char* end = text;
  bool are_the_same = true;
  for (int category = 0; category < CATEGORIES; ++category) {
    if (category != LC_ALL) {
      are_the_same &= locales[category] == locales[0];
      end = stpcpy(stpcpy(stpcpy(stpcpy(end, category_names[category]), "="), name_of(locales[category])), ";");
    }
  }
  if (are_the_same) {
    return name_of(locales[0]);
  }
  end[-1] = '\0';
  if (list == NULL || strcmp(list, text) != 0) {
    free(list);
    list = strdup(text);
  }
  return list;
}

char* setlocale(int category, const char* name) {
  if (category < 0 || category >= CATEGORIES) {
    errno = EINVAL;
    return NULL;
  }
  uint16_t* locales = __cheri_jni_locale();
  if (name != NULL) {
    uint16_t wanted[CATEGORIES];
    for (int each = 0; each < CATEGORIES; ++each) {
      wanted[each] = each != LC_ALL && (category == LC_ALL || category == each) ? find(each, name) : locales[each];
      if (wanted[each] == CHERI_JNI_NO_LOCALE) {
        errno = ENOENT;
        return NULL;
      }
    }
    memcpy(locales, wanted, sizeof wanted);
  }
  return category == LC_ALL ? name_of_all(locales) : name_of(locales[category]);
}
