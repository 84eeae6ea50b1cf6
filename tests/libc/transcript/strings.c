// Every string here fills its block exactly, so a routine that reads a byte too many faults.
#include <ctype.h>
#include <fnmatch.h>
#include <libgen.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "transcript.h"

static char* random_string(size_t length, const char* alphabet) {
  char* text = calloc(1, length + 1);
  for (size_t i = 0; i < length; ++i) {
    text[i] = alphabet[next_random() % strlen(alphabet)];
  }
  return text;
}

static long place(const void* found, const char* text) { return found == NULL ? -1 : (const char*)found - text; }
static int sign(int value) { return (value > 0) - (value < 0); }

static void search_and_copy(size_t length) {
  char* text = random_string(length, length % 2 ? "abB\x81\x01" : "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab");
  char* needle = random_string(next_random() % 7, "aab");
  const size_t limit = next_random() % (length + 9);
  printf("%zu %zu %ld %ld %ld %ld %ld %ld %ld %ld %zu %zu %ld\n", strlen(text), strnlen(text, limit),
         place(strchr(text, 'b'), text), place(strchr(text, 0), text), place(strrchr(text, 0x81), text),
         place(strchrnul(text, 'z'), text), place(memrchr(text, 'b', length), text), place(strstr(text, needle), text),
         place(strcasestr(text, needle), text), place(memmem(text, length, needle, strlen(needle)), text),
         strspn(text, needle), strcspn(text, "b"), place(strpbrk(text, "B\x01"), text));

  char* other = strndup(text, limit);
  if (*other != '\0' && next_random() % 2) {
    other[next_random() % strlen(other)] = (char)next_random();
  }
  printf("%d %d %d %d\n", sign(strcmp(text, other)), sign(strcmp(other, text)), sign(strncmp(text, other, limit / 2)),
         sign(strcasecmp(text, other)));

  char* joined = malloc(2 * length + 1);
  printf("%ld ", place(stpcpy(joined, text), joined));
  printf("%zu ", strlen(strncat(joined, text, limit)));
  printf("%ld ", place(stpncpy(joined, needle, length), joined));
  printf("%ld\n", place(memccpy(joined, text, 'b', length), joined));
  free(joined);
  free(other);
  free(needle);
  free(text);
}

static int compare_integers(const void* left, const void* right) { return *(const int*)left - *(const int*)right; }

void strings(void) {
  for (size_t length = 0; length < 400; ++length) {
    search_and_copy(length % 200);
  }
  const char unterminated[4] = {'a', 'b', 'c', 'd'};
  char copy[8] = "";
  SHOW(strnlen(unterminated, 4) + strncmp(unterminated, "abcd", 4) + place(strchr(unterminated, 'd'), unterminated));
  SHOW_TEXT(strncpy(copy, unterminated, 4));
  for (int c = -128; c < 256; ++c) {
    printf("%d%d%d%d%d%d%d%d%d%d%d%d %d\n", !isalnum(c), !isalpha(c), !isblank(c), !iscntrl(c), !isdigit(c),
           !isgraph(c), !islower(c), !isprint(c), !ispunct(c), !isspace(c), !isupper(c), !isxdigit(c),
           (unsigned char)tolower(c) + (unsigned char)toupper(c));
  }
  char list[] = "a, b,,c";
  for (char* word = strtok(list, ", "); word != NULL; word = strtok(NULL, ", ")) {
    SHOW_TEXT(word);
  }
  SHOW_TEXT(strerror(ENOENT));
  SHOW_TEXT(strerror(EACCES));
  SHOW_TEXT(dirname((char[]){"/a/b/"}));
  SHOW(fnmatch("*.[a-c]", "x.b", 0));

  regex_t pattern;
  regmatch_t matches[2];
  SHOW(regcomp(&pattern, "([[:digit:]]+)-[a-z]{2}", REG_EXTENDED));
  SHOW(regexec(&pattern, "x 1-A 42-ab", 2, matches, 0) + matches[1].rm_so * 100 + matches[1].rm_eo);
  regfree(&pattern);

  int numbers[100];
  for (size_t i = 0; i < COUNT(numbers); ++i) {
    numbers[i] = (int)(i * 37 % 100);
  }
  qsort(numbers, COUNT(numbers), sizeof(int), compare_integers);
  SHOW((int*)bsearch(&(int){64}, numbers, COUNT(numbers), sizeof(int), compare_integers) - numbers);
}
