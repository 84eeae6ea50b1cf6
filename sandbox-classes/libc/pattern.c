// Guards for newlib's regular expressions and fnmatch, which know neither GNU's escapes nor multibyte characters.
#include <fnmatch.h>
#include <regex.h>
#include <stdbool.h>
#include <string.h>

#include "sandbox-classes/libc/locale_data.h"

int __newlib_regcomp(regex_t*, const char*, int);
int __newlib_regexec(const regex_t*, const char*, size_t, regmatch_t*, int);
int __newlib_fnmatch(const char*, const char*, int);

static bool has_multibyte(const char* text, size_t length) {
  for (size_t at = 0; at < length; ++at) {
    if ((unsigned char)text[at] >= 0x80) {
      return current_encoding() != CHERI_JNI_ASCII;
    }
  }
  return false;
}

// From "[" to its "]", or to the last character.
static const char* end_of_set(const char* at) {
  at += at[1] == '^' || at[1] == '!' ? 2 : 1;
  for (at += *at == ']'; *at != '\0' && *at != ']'; ++at) {
    const char* inner_end = at[0] == '[' && at[1] != '\0' && strchr(":=.", at[1]) != NULL ? strchr(at + 2, ']') : NULL;
    at = inner_end ?: at;
  }
  return *at != '\0' ? at : at - 1;
}

static bool set_has(const char* set, const char* end, const char* part) {
  return memmem(set + 1, end - set, part, strlen(part)) != NULL;
}

// "." and "[^a]" match the same text either way when repeated at will.
static bool counts_characters(const char* pattern, int flags) {
  const char* repeats = flags & REG_EXTENDED ? "*+" : "*";
  for (const char* at = pattern; *at != '\0'; ++at) {
    const char* start = at;
    at = *at == '[' ? end_of_set(at) : at + (at[0] == '\\' && at[1] != '\0');
    const bool is_repeated = at[1] != '\0' && strchr(repeats, at[1]) != NULL;
    const bool matches_any = *start == '.' || (*start == '[' && start[1] == '^');
    const bool has_class = *start == '[' && set_has(start, at, "[:") && !set_has(start, at, "digit:");
    const bool is_multibyte = has_multibyte(start, at + 1 - start);
    if ((matches_any && !is_repeated) || has_class ||
        (is_multibyte && (*start == '[' || (flags & REG_ICASE) || (at[1] != '\0' && strchr("*+?{", at[1]) != NULL)))) {
      return true;
    }
  }
  return false;
}

int regcomp(regex_t* expression, const char* pattern, int flags) {
  for (const char* at = pattern; *at != '\0'; ++at) {
    if (*at == '[') {
      at = end_of_set(at);
    } else if (*at == '\\' && at[1] != '\0') {
      ++at;
      if (strchr(flags & REG_EXTENDED ? "wWsSbB<>`'123456789" : "wWsSbB<>`'+?|", *at) != NULL) {
        unsupported("use GNU's escapes in a regular expression");
        return REG_BADPAT;
      }
    }
  }
  const int error = __newlib_regcomp(expression, pattern, flags);
  // newlib reads this only to compile with REG_PEND, which glibc lacks.
  expression->re_endp = counts_characters(pattern, flags) ? "" : NULL;
  return error;
}

int regexec(const regex_t* expression, const char* text, size_t count, regmatch_t matches[], int flags) {
  if (expression->re_endp != NULL &&
      has_multibyte(text, flags & REG_STARTEND ? (size_t)matches->rm_eo : strlen(text))) {
    unsupported("match single multibyte characters with a regular expression");
    return REG_BADPAT;
  }
  return __newlib_regexec(expression, text, count, matches, flags);
}

int fnmatch(const char* pattern, const char* text, int flags) {
  const bool has_wide_set =
      strchr(pattern, '[') != NULL &&
      (strstr(pattern, "[!") != NULL || strstr(pattern, "[^") != NULL || has_multibyte(pattern, strlen(pattern)));
  if (strstr(pattern, "[:") != NULL) {
    unsupported("use a class of characters in fnmatch");
    return -1;
  }
  const int result = __newlib_fnmatch(pattern, text, flags);
  // glibc too accepts a match of the bytes.
  if (result != 0 && (strchr(pattern, '?') != NULL || has_wide_set) && has_multibyte(text, strlen(text))) {
    unsupported("match single multibyte characters with fnmatch");
    return -1;
  }
  return result;
}
