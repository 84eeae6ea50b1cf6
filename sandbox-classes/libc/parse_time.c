// strptime, with glibc's conversions, in the current locale.
#include <ctype.h>
#include <limits.h>
#include <strings.h>

#include "sandbox-classes/libc/calendar.h"
#include "sandbox-classes/libc/time_patterns.h"

// Some fields can be worked out only when all have been read.
struct reading {
  const char* text;
  struct tm* fields;
  int century, week;   // Negative if not given.
  int week_starts_on;  //
  bool has_short_year, has_month, has_day, has_weekday, has_day_of_year, has_any_date, has_hour_of_12, is_afternoon;
};

static void skip_spaces(struct reading* reading) {
  while (isspace(*reading->text)) {
    ++reading->text;
  }
}

// Stops before a digit that would make it too large. Stores the number less `base`.
static bool read_number(struct reading* reading, int least, int most, int base, int* result) {
  skip_spaces(reading);
  const char* start = reading->text;
  int value = 0;
  for (int room = most; room != 0 && isdigit(*reading->text) && value * 10 <= most; room /= 10) {
    value = value * 10 + *reading->text++ - '0';
  }
  if (reading->text == start || value < least || value > most) {
    return false;
  }
  *result = value - base;
  return true;
}

// The longest that fits, in the locale's language or in English. A zero ends `lists`.
static bool read_name(struct reading* reading, const nl_item* lists, int count, int* result) {
  size_t longest = 0;
  for (; *lists != 0; ++lists) {
    for (int index = 0; index < 2 * count; ++index) {
      const char* name = index < count ? locale_item(*lists + index)
                                       : __cheri_jni_locale_text(CHERI_JNI_LOCALE_ITEM, 0, *lists + index - count);
      if (strlen(name) > longest && strncasecmp(name, reading->text, strlen(name)) == 0) {
        longest = strlen(name);
        *result = index % count;
      }
    }
  }
  reading->text += longest;
  return longest != 0;
}

static bool read_offset(struct reading* reading) {
  skip_spaces(reading);
  const char sign = *reading->text;
  if (sign != 'Z' && sign != '+' && sign != '-') {
    return false;
  }
  ++reading->text;
  int digits = 0;
  int value = 0;
  for (; sign != 'Z' && digits < 4 && isdigit(*reading->text); ++digits) {
    value = value * 10 + *reading->text++ - '0';
    reading->text += digits == 1 && reading->text[0] == ':' && isdigit(reading->text[1]);
  }
  value *= digits == 2 ? 100 : 1;
  reading->fields->tm_gmtoff = (sign == '-' ? -1L : 1L) * (value / 100 * HOUR + value % 100 * 60);
  return sign == 'Z' || ((digits == 2 || digits == 4) && value % 100 < 60);
}

static bool read_seconds(struct reading* reading) {
  const char* start = reading->text;
  time_t time = 0;
  while (isdigit(*reading->text) && time < LONG_MAX / 100) {
    time = time * 10 + *reading->text++ - '0';
  }
  return reading->text != start && localtime_r(&time, reading->fields) != NULL;
}

static bool read_date_field(struct reading* reading, char conversion) {
  struct tm* fields = reading->fields;
  int ignored = 0;
  reading->has_any_date |= strchr("bBhmdeCyY", conversion) != NULL;
  switch (conversion) {
    case 'a':
    case 'A':
      return reading->has_weekday = read_name(reading, (const nl_item[]){DAY_1, ABDAY_1, 0}, 7, &fields->tm_wday);
    case 'u':
      reading->has_weekday = read_number(reading, 1, 7, 0, &fields->tm_wday);
      fields->tm_wday %= 7;
      return reading->has_weekday;
    case 'w':
      return reading->has_weekday = read_number(reading, 0, 6, 0, &fields->tm_wday);
    case 'b':
    case 'B':
    case 'h':
      return reading->has_month = read_name(reading, (const nl_item[]){MON_1, ABMON_1, LONE_MON_1, LONE_ABMON_1, 0}, 12,
                                            &fields->tm_mon);
    case 'm':
      return reading->has_month = read_number(reading, 1, 12, 1, &fields->tm_mon);
    case 'd':
    case 'e':
      return reading->has_day = read_number(reading, 1, 31, 0, &fields->tm_mday);
    case 'j':
      return reading->has_day_of_year = read_number(reading, 1, 366, 1, &fields->tm_yday);
    case 'C':
      return read_number(reading, 0, 99, 0, &reading->century);
    case 'y':
      reading->has_short_year = read_number(reading, 0, 99, 0, &fields->tm_year);
      fields->tm_year += reading->has_short_year && fields->tm_year < 69 ? 100 : 0;
      return reading->has_short_year;
    case 'Y':
      reading->has_short_year = false;
      return read_number(reading, 0, 9999, 1900, &fields->tm_year);
    case 'U':
    case 'W':
      reading->week_starts_on = conversion == 'W';
      return read_number(reading, 0, 53, 0, &reading->week);
    case 'V':
      return read_number(reading, 0, 53, 0, &ignored);
    case 'g':
      return read_number(reading, 0, 99, 0, &ignored);
    case 'G':
      return read_number(reading, 0, 9999, 0, &ignored);
    default:
      return false;
  }
}

static bool read_field(struct reading* reading, char conversion) {
  struct tm* fields = reading->fields;
  int half = 0;
  switch (conversion) {
    case 'H':
    case 'k':
      reading->has_hour_of_12 = false;
      return read_number(reading, 0, 23, 0, &fields->tm_hour);
    case 'I':
    case 'l':
      reading->has_hour_of_12 = read_number(reading, 1, 12, 0, &fields->tm_hour);
      fields->tm_hour %= 12;
      return reading->has_hour_of_12;
    case 'p':
      if (!read_name(reading, (const nl_item[]){AM_STR, 0}, 2, &half)) {
        return false;
      }
      reading->is_afternoon = half == 1;
      return true;
    case 'M':
      return read_number(reading, 0, 59, 0, &fields->tm_min);
    case 'S':
      return read_number(reading, 0, 61, 0, &fields->tm_sec);
    case 's':
      return read_seconds(reading);
    case 'z':
      return read_offset(reading);
    case 'Z':
      skip_spaces(reading);
      reading->text += strcspn(reading->text, " \t\n\v\f\r");
      return true;
    case 'n':
    case 't':
      skip_spaces(reading);
      return true;
    case '%':
      return *reading->text++ == '%';
    default:
      return conversion != '\0' && read_date_field(reading, conversion);
  }
}

static bool read_pattern(struct reading* reading, const char* pattern) {
  for (; *pattern != '\0'; ++pattern) {
    if (isspace(*pattern)) {
      skip_spaces(reading);
    } else if (*pattern != '%') {
      if (*reading->text++ != *pattern) {
        return false;
      }
    } else {
      pattern += 1 + strspn(pattern + 1, "_-^#0123456789");
      const char modifier = (char)(*pattern == 'E' || *pattern == 'O' ? *pattern++ : 0);
      const char* longer = pattern_for(*pattern);
      if (!supports_modifier(modifier, *pattern) ||
          !(longer != NULL ? read_pattern(reading, longer) : read_field(reading, *pattern))) {
        return false;
      }
    }
  }
  return true;
}

static void date_from_day_of_year(struct reading* reading) {
  struct tm* fields = reading->fields;
  struct tm date;
  __cheri_jni_split_time(days_until(fields->tm_year + 1900L, 0, fields->tm_yday + 1L) * DAY, 0, &date);
  fields->tm_mon = reading->has_month ? fields->tm_mon : date.tm_mon;
  fields->tm_mday = reading->has_day ? fields->tm_mday : date.tm_mday;
}

static void complete(struct reading* reading) {
  struct tm* fields = reading->fields;
  fields->tm_hour += reading->has_hour_of_12 && reading->is_afternoon ? 12 : 0;
  if (reading->century >= 0) {
    fields->tm_year = (reading->century - 19) * 100 + (reading->has_short_year ? fields->tm_year % 100 : 0);
  }
  const long new_year = days_until(fields->tm_year + 1900L, 0, 1);
  if (reading->has_any_date && !reading->has_weekday && reading->has_day_of_year) {
    date_from_day_of_year(reading);
  }
  if (reading->has_any_date && fields->tm_mon >= 0 && fields->tm_mon < 12) {
    const long days = days_until(fields->tm_year + 1900L, fields->tm_mon, fields->tm_mday);
    fields->tm_wday = reading->has_weekday ? fields->tm_wday : weekday_of(days);
    fields->tm_yday = reading->has_day_of_year ? fields->tm_yday : (int)(days - new_year);
  }
  if (reading->week >= 0 && reading->has_weekday) {
    if (!reading->has_day_of_year) {
      fields->tm_yday = (int)floor_remainder(reading->week_starts_on - weekday_of(new_year), 7) +
                        (reading->week - 1) * 7 + (int)floor_remainder(fields->tm_wday - reading->week_starts_on, 7);
    }
    date_from_day_of_year(reading);
  }
}

char* strptime(const char* text, const char* pattern, struct tm* fields) {
  struct reading reading = {.text = text, .fields = fields, .century = -1, .week = -1};
  if (!read_pattern(&reading, pattern)) {
    return NULL;
  }
  complete(&reading);
  return (char*)reading.text;
}
