// The local time zone: a file in the format of RFC 8536, or a POSIX rule such as CET-1CEST,M3.5.0,M10.5.0/3.
#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/lock.h>
#include <sys/stat.h>

#include "sandbox-classes/libc/calendar.h"
#include "sandbox-classes/libc/host.h"

char* tzname[2] = {"GMT", "GMT"};
long timezone;
int daylight;

// Standard time or summer time.
struct season {
  char* name;
  long offset;  // East of Greenwich.
  char form;    // Of the day on which it ends: 'M' for a weekday of a month, 'J' without leap days, or 0 with them.
  int month, week, day;
  long seconds;
};

// The parts of a file. Numbers in them are big-endian.
struct history {
  unsigned char* file;
  int time_size;
  long change_count, type_count, leap_count;
  const unsigned char *times, *type_indices, *types, *leaps;
  const char* names;
};

enum { HEADER_SIZE = 44, TYPE_SIZE = 6, LARGEST_FILE = 1 << 20 };

static _LOCK_T lock;
static bool is_loaded;
static char* loaded_for;  // The value of TZ, if it had one.
static struct history history;
static bool has_rule;  // For the times after the history.
static struct season seasons[2];

// tm_zone must outlive the zone.
static char* kept_name(const char* text, size_t length) {
  static struct name {
    struct name* next;
    char text[];
  }* names;
  struct name* name = names;
  while (name != NULL && (strlen(name->text) != length || memcmp(name->text, text, length) != 0)) {
    name = name->next;
  }
  if (name == NULL) {
    name = calloc(1, sizeof *name + length + 1);
    memcpy(name->text, text, length);
    name->next = names;
    names = name;
  }
  return name->text;
}

static bool skip(const char** text, char letter) {
  const bool is_next = **text == letter;
  *text += is_next;
  return is_next;
}

static int parse_number(const char** text) {
  int value = 0;
  while (isdigit(**text)) {
    value = (value * 10 + *(*text)++ - '0') % 100000;
  }
  return value;
}

static bool parse_name(const char** text, char** name) {
  const char* start = *text;
  const bool is_quoted = skip(&start, '<');
  const char* end = start;
  while (isalpha(*end) || (is_quoted && (isdigit(*end) || *end == '+' || *end == '-'))) {
    ++end;
  }
  if (end - start < 3 || (is_quoted && *end != '>')) {
    return false;
  }
  *name = kept_name(start, end - start);
  *text = end + is_quoted;
  return true;
}

static bool parse_duration(const char** text, long* seconds) {
  const bool is_negative = !skip(text, '+') && skip(text, '-');
  if (!isdigit(**text)) {
    return false;
  }
  long total = parse_number(text) * (long)HOUR;
  total += skip(text, ':') ? parse_number(text) * 60 : 0;
  total += skip(text, ':') ? parse_number(text) : 0;
  *seconds = is_negative ? -total : total;
  return true;
}

static void parse_end(const char** text, struct season* season) {
  season->form = (char)(skip(text, 'M') ? 'M' : (skip(text, 'J') ? 'J' : 0));
  if (season->form == 'M') {
    season->month = parse_number(text);
    season->week = skip(text, '.') ? parse_number(text) : 0;
    skip(text, '.');
  }
  season->day = parse_number(text);
  if (skip(text, '/')) {
    parse_duration(text, &season->seconds);
  }
}

// What cannot be read counts as UTC, under whatever name it begins with.
static void parse_rule(const char* text) {
  has_rule = true;
  seasons[0] = (struct season){"", 0, 'M', 3, 2, 0, 2L * HOUR};  // Without dates, those of the United States.
  seasons[1] = (struct season){"", 0, 'M', 11, 1, 0, 2L * HOUR};
  long west = 0;
  if (!parse_name(&text, &seasons[0].name) || !parse_duration(&text, &west)) {
    return;
  }
  seasons[0].offset = seasons[1].offset = -west;
  if (!parse_name(&text, &seasons[1].name)) {
    seasons[1].name = seasons[0].name;
    return;
  }
  seasons[1].offset = parse_duration(&text, &west) ? -west : seasons[0].offset + HOUR;
  for (int which = 0; which < 2 && skip(&text, ','); ++which) {
    parse_end(&text, &seasons[which]);
  }
}

// As in glibc, a rule says nothing of the years before 1970.
static time_t end_of(const struct season* season, long year) {
  long day = season->day;
  if (season->form == 'J') {
    day += (day >= 60 && is_leap_year(year)) - 1;
  } else if (season->form == 'M') {
    const long first = days_until(year, season->month - 1, 1);
    day = first + floor_remainder(season->day - weekday_of(first), 7) + 7L * (season->week - 1);
    day -= (day >= days_until(year, season->month, 1) ? 7 : 0) + days_until(year, 0, 1);
  }
  return ((year > 1970 ? days_until(year, 0, 1) : 0) + day) * DAY + season->seconds - season->offset;
}

static void publish_rule(void) {
  tzname[0] = seasons[0].name;
  tzname[1] = seasons[1].name;
  timezone = -seasons[0].offset;
  daylight = seasons[0].offset != seasons[1].offset;
}

static bool apply_rule(time_t time, struct tm* fields) {
  if (!__cheri_jni_split_time(time, 0, fields)) {
    return false;
  }
  const time_t start = end_of(&seasons[0], fields->tm_year + 1900L);
  const time_t end = end_of(&seasons[1], fields->tm_year + 1900L);
  const bool has_summer = seasons[1].name != seasons[0].name && *seasons[1].name != '\0';
  fields->tm_isdst = has_summer && (start > end ? time < end || time >= start : time >= start && time < end);
  fields->tm_gmtoff = seasons[fields->tm_isdst].offset;
  fields->tm_zone = seasons[fields->tm_isdst].name;
  publish_rule();
  return true;
}

static int64_t number_at(const unsigned char* bytes, int size) {
  uint64_t wide = 0;
  uint32_t narrow = 0;
  if (size == sizeof wide) {
    memcpy(&wide, bytes, sizeof wide);
    return (int64_t)__builtin_bswap64(wide);
  }
  memcpy(&narrow, bytes, sizeof narrow);
  return (int32_t)__builtin_bswap32(narrow);
}

static time_t change_time(long change) {
  return number_at(history.times + change * history.time_size, history.time_size);
}
static long type_offset(long type) { return number_at(history.types + type * TYPE_SIZE, 4); }
static bool is_summer(long type) { return history.types[type * TYPE_SIZE + 4] != 0; }

static char* type_name(long type) {
  const char* name = history.names + history.types[type * TYPE_SIZE + 5];
  return kept_name(name, strlen(name));
}

// Gives the end of the block that starts at `header`, or null if that is no block.
static const unsigned char* parse_block(const unsigned char* header, const unsigned char* end, int time_size) {
  if (end - header < HEADER_SIZE || memcmp(header, "TZif", 4) != 0) {
    return NULL;
  }
  enum { UTC_FLAGS, STANDARD_FLAGS, LEAPS, CHANGES, TYPES, NAME_BYTES, COUNTS };
  long counts[COUNTS];
  for (long which = 0; which < COUNTS; ++which) {
    counts[which] = (uint32_t)number_at(header + 20 + 4 * which, 4);
  }
  const long size = counts[CHANGES] * (time_size + 1) + counts[TYPES] * TYPE_SIZE + counts[NAME_BYTES] +
                    counts[LEAPS] * (time_size + 4) + counts[STANDARD_FLAGS] + counts[UTC_FLAGS];
  if (counts[TYPES] == 0 || size > end - header - HEADER_SIZE) {
    return NULL;
  }
  history = (struct history){NULL, time_size, counts[CHANGES], counts[TYPES], counts[LEAPS], header + HEADER_SIZE};
  history.type_indices = history.times + counts[CHANGES] * time_size;
  history.types = history.type_indices + counts[CHANGES];
  history.names = (const char*)history.types + counts[TYPES] * TYPE_SIZE;
  history.leaps = (const unsigned char*)history.names + counts[NAME_BYTES];
  return history.times + size;
}

// A NUL follows the contents.
static unsigned char* read_whole(const char* path, long* size) {
  const long file = RAW_SYSTEM_CALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (file < 0) {
    return NULL;
  }
  struct stat status;
  const bool is_small = RAW_SYSTEM_CALL(SYS_fstat, file, &status) == 0 && status.st_size <= LARGEST_FILE;
  unsigned char* contents = is_small ? calloc(1, status.st_size + 1) : NULL;
  *size = contents != NULL ? RAW_SYSTEM_CALL(SYS_read, file, contents, status.st_size) : 0;
  RAW_SYSTEM_CALL(SYS_close, file);
  return contents;
}

// tzname has the names that were last in use.
static void publish_history(void) {
  tzname[0] = type_name(0);
  tzname[1] = NULL;
  timezone = -type_offset(0);
  daylight = 0;
  for (long change = 0; change < history.change_count; ++change) {
    const int type = history.type_indices[change];
    tzname[is_summer(type)] = type_name(type);
    timezone = is_summer(type) ? timezone : -type_offset(type);
    daylight |= is_summer(type);
  }
  tzname[1] = tzname[1] ?: tzname[0];
}

static bool load_file(const char* name) {
  char path[PATH_MAX] = "";
  if (*name != '/') {
    const char* directory = getenv("TZDIR");
    strlcat(path, directory != NULL && *directory != '\0' ? directory : "/usr/share/zoneinfo", sizeof path);
    strlcat(path, "/", sizeof path);
  }
  strlcat(path, name, sizeof path);
  long size = 0;
  unsigned char* file = read_whole(path, &size);
  const unsigned char* rest = file != NULL ? parse_block(file, file + size, 4) : NULL;
  if (rest != NULL && file[4] != '\0') {
    rest = parse_block(rest, file + size, 8);
  }
  if (rest == NULL) {
    free(file);
    history.file = NULL;
    return false;
  }
  history.file = file;
  has_rule = false;
  if (rest[0] == '\n' && rest[1] != '\n') {
    parse_rule((const char*)rest + 1);
  }
  publish_history();
  return true;
}

static void load(const char* variable) {
  free(loaded_for);
  free(history.file);
  loaded_for = variable != NULL ? strdup(variable) : NULL;
  is_loaded = true;
  const char* name = variable == NULL ? "/etc/localtime" : (*variable == '\0' ? "Universal" : variable);
  skip(&name, ':');
  history.file = NULL;
  if (*name == '\0' || !load_file(name)) {
    parse_rule(*name == '\0' || strcmp(name, "/etc/localtime") == 0 ? "UTC0" : name);
    publish_rule();
  }
}

void tzset(void) {
  __lock_acquire(lock);
  const char* variable = getenv("TZ");
  if (!is_loaded ||
      (variable == NULL || loaded_for == NULL ? variable != loaded_for : strcmp(variable, loaded_for) != 0)) {
    load(variable);
  }
  __lock_release(lock);
}

static long first_type(bool wants_summer, long otherwise) {
  for (long type = 0; type < history.type_count; ++type) {
    if (is_summer(type) == wants_summer) {
      return type;
    }
  }
  return otherwise;
}

// tzname gets the name in use, and the next one of the other season.
static void apply_history(long changes_before, struct tm* fields) {
  const long type = changes_before == 0 ? first_type(false, 0) : history.type_indices[changes_before - 1];
  const bool summer = is_summer(type);
  long other = summer ? 0 : type;
  if (changes_before == 0) {
    other = first_type(true, type);
  } else {
    for (long change = changes_before; change < history.change_count; ++change) {
      if (is_summer(history.type_indices[change]) != summer) {
        other = history.type_indices[change];
        break;
      }
    }
  }
  tzname[!summer] = type_name(other);
  fields->tm_zone = tzname[summer] = type_name(type);
  fields->tm_isdst = summer;
  fields->tm_gmtoff = type_offset(type);
}

static bool find_local_time(time_t time, struct tm* fields) {
  long changes_before = 0;
  for (long after = history.file != NULL ? history.change_count : 0; changes_before < after;) {
    const long middle = (changes_before + after) / 2;
    if (change_time(middle) <= time) {
      changes_before = middle + 1;
    } else {
      after = middle;
    }
  }
  if (history.file != NULL && !(has_rule && changes_before != 0 && changes_before == history.change_count)) {
    apply_history(changes_before, fields);
  } else if (!apply_rule(time, fields)) {
    return false;
  }
  long leap_seconds = 0;
  bool is_leap_second = false;
  for (long leap = 0; history.file != NULL && leap < history.leap_count; ++leap) {
    const unsigned char* entry = history.leaps + leap * (history.time_size + 4);
    if (number_at(entry, history.time_size) <= time) {
      const long total = number_at(entry + history.time_size, 4);
      is_leap_second = number_at(entry, history.time_size) == time && total > leap_seconds;
      leap_seconds = total;
    }
  }
  if (!__cheri_jni_split_time(time, fields->tm_gmtoff - leap_seconds, fields)) {
    return false;
  }
  fields->tm_sec += is_leap_second;
  return true;
}

bool __cheri_jni_local_time(time_t time, struct tm* fields) {
  __lock_acquire(lock);
  if (!is_loaded) {
    tzset();
  }
  const bool is_found = find_local_time(time, fields);
  __lock_release(lock);
  return is_found;
}
