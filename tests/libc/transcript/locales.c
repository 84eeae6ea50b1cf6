// What changes with the locale, in "C", in C.UTF-8 and in the environment's.
#include <langinfo.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>
#include <wctype.h>

#include "transcript.h"

static void convert(void) {
  static const char* const texts[] = {"plain",    "café",         "€😀",          "\xC3", "\xC3z",
                                      "\xC0\x80", "\xE0\x80\x80", "\xED\xA0\x80", "\x80", "\xF4\x90\x80\x80"};
  SHOW(MB_CUR_MAX);
  for (size_t i = 0; i < COUNT(texts); ++i) {
    wchar_t wide[8] = {0};
    char bytes[16] = "";
    SHOW_ERROR(mbstowcs(NULL, texts[i], 0));
    SHOW(mblen(texts[i], strlen(texts[i])));
    mblen(NULL, 0);
    if (mbstowcs(wide, texts[i], COUNT(wide)) != (size_t)-1) {
      printf("%x %x %zu %zu %d\n", wide[0], wide[1], wcstombs(NULL, wide, 0), wcstombs(bytes, wide, 4),
             wcswidth(wide, COUNT(wide)));
    }
  }
  mbstate_t state = {0};
  wchar_t character = 0;
  for (const char* byte = "€"; *byte != '\0'; ++byte) {
    SHOW(mbrtowc(&character, byte, 1, &state));
  }
  char bytes[MB_LEN_MAX + 8] = "";
  SHOW(character);
  SHOW(wctomb(bytes, 0x20AC));
  SHOW(wctomb(bytes, 0xD800));
  SHOW(btowc(0xE9));
  SHOW(wctob(0xE9));
  SHOW(snprintf(bytes, sizeof bytes, "%ls %lc", L"é", L'ß'));
  wchar_t wide[8] = {0};
  SHOW(swprintf(wide, COUNT(wide), L"%s", "né"));
  SHOW(sscanf("né x", "%7ls", wide) == 1 ? wide[1] : 0);
}

static void classify(void) {
  for (wint_t character = 0; character < 0x20000; character += 1 + character / 40) {
    printf("%x %d%d%d%d%d%d%d %x %x %d\n", character, !iswalpha(character), !iswupper(character), !iswspace(character),
           !iswpunct(character), !iswprint(character), !iswcntrl(character), !iswctype(character, wctype("lower")),
           towupper(character), towctrans(character, wctrans("tolower")), wcwidth((wchar_t)character));
  }
}

static int collate(const void* left, const void* right) { return strcoll(*(char* const*)left, *(char* const*)right); }

static void conventions(void) {
  const struct lconv* numbers = localeconv();
  printf("[%s] [%s] [%s] %d %d %d\n", numbers->decimal_point, numbers->thousands_sep, numbers->currency_symbol,
         *numbers->grouping, numbers->frac_digits, numbers->int_n_sign_posn);
  double value = 0;
  sscanf("2,5", "%lf", &value);
  printf("%.2f %'d %'.1f %g %g %g\n", 1.5, 1234567, 12345.6, strtod("1,5", NULL), strtod("1.5", NULL), value);
  char text[200];
  struct tm fields = *gmtime(&(time_t){1710000000});
  strftime(text, sizeof text, "%c|%x|%X|%A %B %b %p", &fields);
  printf("%s %s %s %s\n", text, nl_langinfo(CODESET), nl_langinfo(MON_3), nl_langinfo(YESEXPR));
  strftime(text, sizeof text, "%B", &fields);
  fields.tm_mon = 0;
  SHOW(strptime(text, "%B", &fields) != NULL ? fields.tm_mon : -1);
  const char* words[] = {"b", "Z", "ä", "a", "A", "a-c", "ab", "10", "9"};
  qsort((void*)words, COUNT(words), sizeof words[0], collate);
  for (size_t i = 0; i < COUNT(words); ++i) {
    puts(words[i]);
  }
  SHOW(wcscoll(L"a", L"B") < 0);
  SHOW(strxfrm(text, "word", sizeof text));
  SHOW_TEXT(strerror(ENOENT));
}

void locales(void) {
  SHOW_TEXT(setlocale(LC_ALL, NULL));
  static const char* const names[] = {"POSIX", "C.UTF-8", "", "xx_YY"};
  for (size_t i = 0; i < COUNT(names); ++i) {
    SHOW_TEXT(setlocale(LC_ALL, names[i]));
    convert();
    classify();
    conventions();
  }
  SHOW_TEXT(setlocale(LC_NUMERIC, "C"));
  char* mixed = strdup(setlocale(LC_ALL, NULL));
  SHOW_TEXT(setlocale(LC_ALL, "C"));
  SHOW_TEXT(setlocale(LC_ALL, mixed));
  free(mixed);
  conventions();
}
