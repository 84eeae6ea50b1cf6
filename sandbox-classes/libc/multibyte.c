// Converting one character, on which newlib builds the rest. Like glibc's, this UTF-8 has up to six bytes.
#include <libc/locale/setlocale.h>
#include <stdbool.h>
#include <stdlib.h>
#include <wchar.h>

#include "sandbox-classes/libc/locale_data.h"

enum { LONGEST_SEQUENCE = 6, INCOMPLETE = -2 };

static bool is_surrogate(uint32_t character) { return character - 0xD800 < 0x800; }

// For a character beyond ASCII.
static int encoded_size(uint32_t character) { return (32 - __builtin_clz(character) + 3) / 5; }

static int refuse_beyond_ascii(void) {
  if (current_encoding() == CHERI_JNI_OTHER_ENCODING) {
    unsupported("convert text in a locale whose encoding is neither UTF-8 nor ASCII");
  }
  return fail(EILSEQ);
}

// In a state, the count's low three bits are the bytes to come, and the rest the length of the whole sequence.
static int decode(struct _reent* unused, wchar_t* result, const char* text, size_t size, mbstate_t* state) {
  if (text == NULL) {
    *state = (mbstate_t){0};
    return 0;
  }
  int length = state->__count >> 3;
  int missing = state->__count & 7;
  uint32_t character = state->__value.__wch;
  for (size_t used = 0; used < size;) {
    const unsigned char byte = text[used++];
    if (missing != 0 && (byte & 0xC0) == 0x80) {
      character = character << 6 | (byte & 0x3F);
      --missing;
    } else if (missing == 0 && byte < 0x80) {
      character = byte;
      length = 1;
    } else if (missing == 0 && byte >= 0xC2 && byte <= 0xFD && current_encoding() == CHERI_JNI_UTF8) {
      length = __builtin_clz(~((uint32_t)byte << 24));
      missing = length - 1;
      character = byte & 0x7F >> length;
    } else {
      return refuse_beyond_ascii();
    }
    if (missing == 0) {
      if (length > 1 && (character < 0x80 || encoded_size(character) != length || is_surrogate(character))) {
        return fail(EILSEQ);
      }
      state->__count = 0;
      if (result != NULL) {
        *result = (wchar_t)character;
      }
      return character == 0 ? 0 : (int)used;
    }
  }
  state->__count = missing == 0 ? 0 : length << 3 | missing;
  state->__value.__wch = character;
  return INCOMPLETE;
}

static int encode(struct _reent* unused, char* text, wchar_t character, mbstate_t* state) {
  if (text == NULL) {
    return 0;
  }
  if (character >= 0 && character < 0x80) {
    *text = (char)character;
    return 1;
  }
  if (character < 0 || is_surrogate(character) || current_encoding() != CHERI_JNI_UTF8) {
    return refuse_beyond_ascii();
  }
  const int length = encoded_size(character);
  for (int index = length - 1; index > 0; --index, character >>= 6) {
    text[index] = (char)(0x80 | (character & 0x3F));
  }
  *text = (char)(0xFF00 >> length | character);
  return length;
}

// newlib reads nothing else in it.
struct __locale_t __global_locale = {.wctomb = encode, .mbtowc = decode};

int __locale_mb_cur_max(void) { return current_encoding() == CHERI_JNI_ASCII ? 1 : LONGEST_SEQUENCE; }

size_t mbstowcs(wchar_t* to, const char* from, size_t size) { return mbsrtowcs(to, &from, size, &(mbstate_t){0}); }
size_t wcstombs(char* to, const wchar_t* from, size_t size) { return wcsrtombs(to, &from, size, &(mbstate_t){0}); }
