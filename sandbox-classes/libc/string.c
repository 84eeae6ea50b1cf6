// The string functions that newlib does a word at a time, which reads past a string's end. These ask how far they may
// read, and leave the searching to memchr, which runs at the host's speed after one check.
#include <string.h>

#include "sandbox-classes/libc/host.h"

static size_t smaller(size_t left, size_t right) { return left < right ? left : right; }

// The index of the first `byte` in the first `limit` bytes, or `limit`.
static size_t find(const char* text, int byte, size_t limit) {
  const size_t readable = smaller(__cheri_jni_readable(text), limit);
  const char* found = readable == 0 ? NULL : memchr(text, byte, readable);
  if (found != NULL) {
    return found - text;
  }
  if (readable < limit) {
    (void)*(const volatile char*)(text + readable);  // Faults just as a plain loop would.
  }
  return limit;
}

size_t strlen(const char* text) { return find(text, '\0', (size_t)-1); }
size_t strnlen(const char* text, size_t limit) { return find(text, '\0', limit); }
void* rawmemchr(const void* bytes, int byte) { return (char*)bytes + find(bytes, byte, (size_t)-1); }
void* mempcpy(void* to, const void* from, size_t size) { return (char*)memcpy(to, from, size) + size; }
char* stpcpy(char* to, const char* from) { return (char*)mempcpy(to, from, strlen(from) + 1) - 1; }
char* strcpy(char* to, const char* from) { return memcpy(to, from, strlen(from) + 1); }
char* strrchr(const char* text, int byte) { return memrchr(text, byte, strlen(text) + 1); }

// In growing steps, so that the cost follows the distance to the match and not the string's length.
char* strchrnul(const char* text, int byte) {
  for (size_t step = 64;; text += step, step *= 2) {
    step = smaller(step, __cheri_jni_readable(text));
    step += step == 0;  // Then strnlen faults.
    const size_t distance = find(text, byte, strnlen(text, step));
    if (distance < step) {
      return (char*)text + distance;
    }
  }
}

char* strchr(const char* text, int byte) {
  char* found = strchrnul(text, byte);
  return *found == (char)byte ? found : NULL;
}

void* memrchr(const void* bytes, int byte, size_t size) {
  while (size-- > 0) {
    if (((const char*)bytes)[size] == (char)byte) {
      return (char*)bytes + size;
    }
  }
  return NULL;
}

void* memccpy(void* to, const void* from, int byte, size_t size) {
  const size_t distance = find(from, byte, size);
  char* end = mempcpy(to, from, smaller(distance + 1, size));
  return distance < size ? end : NULL;
}

char* stpncpy(char* to, const char* from, size_t size) {
  const size_t length = strnlen(from, size);
  return memset(mempcpy(to, from, length), 0, size - length);
}

char* strncpy(char* to, const char* from, size_t size) {
  stpncpy(to, from, size);
  return to;
}

char* strncat(char* to, const char* from, size_t limit) {
  *(char*)mempcpy(to + strlen(to), from, strnlen(from, limit)) = '\0';
  return to;
}

char* strcat(char* to, const char* from) { return strncat(to, from, (size_t)-1); }

// Most comparisons end within a few bytes, so this stays inline: eight bytes at a time while both sides have them.
int strncmp(const char* left, const char* right, size_t limit) {
  const size_t readable = smaller(limit, smaller(__cheri_jni_readable(left), __cheri_jni_readable(right)));
  const word ones = (word)-1 / 0xFF;
  size_t at = 0;
  for (; at + sizeof(word) <= readable; at += sizeof(word)) {
    word left_bytes = 0;
    word right_bytes = 0;
    __builtin_memcpy(&left_bytes, left + at, sizeof(word));
    __builtin_memcpy(&right_bytes, right + at, sizeof(word));
    const word stops = (left_bytes ^ right_bytes) | ((left_bytes - ones) & ~left_bytes & ones << 7);
    if (stops != 0) {
      at += __builtin_ctzl(stops) / 8;
      break;
    }
  }
  for (; at < limit; ++at) {
    if (left[at] != right[at] || left[at] == '\0') {
      return (unsigned char)left[at] - (unsigned char)right[at];
    }
  }
  return 0;
}

int strcmp(const char* left, const char* right) { return strncmp(left, right, (size_t)-1); }

// One position for all threads, as in glibc.
char* strtok(char* text, const char* separators) {
  static char* rest;
  return strtok_r(text, separators, &rest);
}
