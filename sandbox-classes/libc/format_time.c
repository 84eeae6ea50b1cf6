// strftime, with glibc's flags and widths, in the current locale.
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "sandbox-classes/libc/calendar.h"
#include "sandbox-classes/libc/time_patterns.h"

// `length` goes on counting when the text is full.
struct output {
  char* text;
  size_t size;
  size_t length;
  bool has_failed;
};

struct style {
  char padding;  // One of the flags _ - 0, or none.
  bool is_upper, is_lower, swaps_case;
  size_t width;
};

static void format(struct output* output, const char* pattern, const struct tm* fields, bool is_upper);

static void put(struct output* output, char letter) {
  if (output->length < output->size) {
    output->text[output->length] = letter;
  }
  ++output->length;
}

static void pad(struct output* output, char letter, size_t length, size_t width) {
  for (; length < width; ++length) {
    put(output, letter);
  }
}

static void put_bytes(struct output* output, struct style style, const char* text, size_t length) {
  pad(output, style.padding == '0' ? '0' : ' ', length, style.width);
  for (const char* end = text + length; text < end; ++text) {
    put(output, (char)(style.is_lower ? tolower(*text) : (style.is_upper ? toupper(*text) : *text)));
  }
}

static void put_text(struct output* output, struct style style, const char* text) {
  put_bytes(output, style, text, strlen(text));
}

static void put_name(struct output* output, struct style style, nl_item first, int index, int count) {
  style.is_upper |= style.swaps_case;
  put_text(output, style, index >= 0 && index < count ? locale_item(first + index) : "?");
}

static void put_number(struct output* output, struct style style, size_t digits, char usual_padding, long value) {
  char text[24];
  size_t count = 0;
  for (long rest = value; count == 0 || rest != 0; rest /= 10) {
    text[count++] = (char)('0' + labs(rest % 10));
  }
  const char padding = (char)(style.padding ?: usual_padding);
  const size_t width = padding != '-' && digits > style.width ? digits : style.width;
  if (padding != '0') {
    pad(output, ' ', count + (value < 0), width);
  }
  if (value < 0) {
    put(output, '-');
  }
  if (padding == '0') {
    pad(output, '0', count + (value < 0), width);
  }
  while (count != 0) {
    put(output, text[--count]);
  }
}

static void put_pattern(struct output* output, struct style style, const char* pattern, const struct tm* fields) {
  if (style.width != 0) {
    struct output measure = {0};
    format(&measure, pattern, fields, false);
    pad(output, style.padding == '0' ? '0' : ' ', measure.length, style.width);
  }
  format(output, pattern, fields, style.is_upper);
}

// By ISO 8601, a week belongs to the year that its Thursday is in.
static int iso_week(const struct tm* fields, long* year) {
  *year = fields->tm_year + 1900L;
  int thursday = fields->tm_yday - (fields->tm_wday + 6) % 7 + 3;
  if (thursday < 0) {
    thursday += 365 + is_leap_year(--*year);
  } else if (thursday >= 365 + is_leap_year(*year)) {
    thursday -= 365 + is_leap_year((*year)++);
  }
  return thursday / 7 + 1;
}

static bool put_numeric_field(struct output* output, struct style style, char conversion, const struct tm* fields) {
  const long year = fields->tm_year + 1900L;
  long iso_year = 0;
  const int week = strchr("gGV", conversion) != NULL ? iso_week(fields, &iso_year) : 0;
  const int hour_of_12 = (fields->tm_hour + 11) % 12 + 1;
  const int days_since_monday = (fields->tm_wday + 6) % 7;
  const struct {
    char conversion, digits, padding;
    long value;
  } numbers[] = {
      {'Y', 1, '0', year},
      {'m', 2, '0', fields->tm_mon + 1L},
      {'d', 2, '0', fields->tm_mday},
      {'H', 2, '0', fields->tm_hour},
      {'M', 2, '0', fields->tm_min},
      {'S', 2, '0', fields->tm_sec},
      {'C', 1, '0', floor_divide(year, 100)},
      {'y', 2, '0', floor_remainder(year, 100)},
      {'e', 2, '_', fields->tm_mday},
      {'j', 3, '0', fields->tm_yday + 1L},
      {'k', 2, '_', fields->tm_hour},
      {'I', 2, '0', hour_of_12},
      {'l', 2, '_', hour_of_12},
      {'u', 1, '0', days_since_monday + 1},
      {'w', 1, '0', fields->tm_wday},
      {'U', 2, '0', (fields->tm_yday - fields->tm_wday + 7) / 7},
      {'W', 2, '0', (fields->tm_yday - days_since_monday + 7) / 7},
      {'V', 2, '0', week},
      {'G', 1, '0', iso_year},
      {'g', 2, '0', floor_remainder(iso_year, 100)},
  };
  for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; ++i) {
    if (numbers[i].conversion == conversion) {
      put_number(output, style, numbers[i].digits, numbers[i].padding, numbers[i].value);
      return true;
    }
  }
  return false;
}

static void put_zone(struct output* output, struct style style, const struct tm* fields) {
  const char* name = fields->tm_zone;
  if ((name == NULL || *name == '\0') && fields->tm_isdst >= 0) {
    tzset();
    name = fields->tm_isdst <= 1 ? tzname[fields->tm_isdst] : "?";
  }
  style.is_lower = style.swaps_case;
  put_text(output, style, name ?: "");
}

static bool put_field(struct output* output, struct style style, char modifier, char conversion,
                      const struct tm* fields) {
  const char* pattern = pattern_for(conversion);
  if (pattern != NULL) {
    put_pattern(output, style, pattern, fields);
    return true;
  }
  switch (conversion) {
    case 'a':
    case 'A':
      put_name(output, style, conversion == 'a' ? ABDAY_1 : DAY_1, fields->tm_wday, 7);
      return true;
    case 'b':
    case 'h':
      put_name(output, style, modifier == 'O' ? LONE_ABMON_1 : ABMON_1, fields->tm_mon, 12);
      return true;
    case 'B':
      put_name(output, style, modifier == 'O' ? LONE_MON_1 : MON_1, fields->tm_mon, 12);
      return true;
    case 'p':
    case 'P':
      style.is_lower = conversion == 'P' || style.swaps_case;
      put_text(output, style, locale_item(fields->tm_hour < 12 ? AM_STR : PM_STR));
      return true;
    case 's': {
      struct tm copy = *fields;
      put_number(output, style, 1, '_', mktime(&copy));
      return true;
    }
    case 'z':
      if (fields->tm_isdst >= 0) {
        const long minutes = labs(fields->tm_gmtoff) / 60;
        put_text(output, style, fields->tm_gmtoff < 0 ? "-" : "+");
        put_number(output, style, 4, '0', minutes / 60 * 100 + minutes % 60);
      }
      return true;
    case 'Z':
      put_zone(output, style, fields);
      return true;
    case 'n':
    case 't':
    case '%':
      put_text(output, style, conversion == 'n' ? "\n" : (conversion == 't' ? "\t" : "%"));
      return true;
    default:
      return conversion != '\0' && put_numeric_field(output, style, conversion, fields);
  }
}

static void format(struct output* output, const char* pattern, const struct tm* fields, bool is_upper) {
  while (*pattern != '\0') {
    const char* start = pattern++;
    if (*start != '%') {
      put(output, (char)(is_upper ? toupper(*start) : *start));
      continue;
    }
    struct style style = {.is_upper = is_upper};
    for (; *pattern != '\0' && strchr("_-0^#", *pattern) != NULL; ++pattern) {
      style.is_upper |= *pattern == '^';
      style.swaps_case |= *pattern == '#';
      style.padding = (char)(*pattern == '^' || *pattern == '#' ? style.padding : *pattern);
    }
    for (; isdigit(*pattern); ++pattern) {
      style.width = style.width < INT_MAX / 10 ? style.width * 10 + *pattern - '0' : INT_MAX;
    }
    const char modifier = (char)(*pattern == 'E' || *pattern == 'O' ? *pattern++ : 0);
    const char conversion = *pattern;
    pattern += conversion != '\0';
    output->has_failed |= !supports_modifier(modifier, conversion);
    if (!put_field(output, style, modifier, conversion, fields)) {
      put_bytes(output, style, start, pattern - start);
    }
  }
}

size_t strftime(char* text, size_t size, const char* pattern, const struct tm* fields) {
  struct output output = {text, size};
  format(&output, pattern, fields, false);
  put(&output, '\0');
  return output.length <= size && !output.has_failed ? output.length - 1 : 0;
}

// One conversion at a time, since the rest of the pattern need not be in the locale's encoding.
size_t wcsftime(wchar_t* text, size_t size, const wchar_t* pattern, const struct tm* fields) {
  size_t length = 0;
  while (*pattern != 0 && length < size) {
    if (*pattern != '%') {
      text[length++] = *pattern++;
      continue;
    }
    char conversion[32] = " %";  // The space tells an empty result from a failure.
    size_t count = 2;
    ++pattern;
    for (bool is_whole = false; !is_whole && *pattern > 0 && *pattern < 0x80 && count + 1 < sizeof conversion;) {
      conversion[count++] = (char)*pattern;
      is_whole = strchr("_-^#0123456789EO", *pattern) == NULL;
      ++pattern;
    }
    char part[1024];
    const size_t added = strftime(part, sizeof part, conversion, fields) != 0
                             ? mbstowcs(text + length, part + 1, size - length)
                             : (size_t)-1;
    if (added == (size_t)-1) {
      return 0;
    }
    length += added;
  }
  if (length >= size) {
    return 0;
  }
  text[length] = 0;
  return length;
}
