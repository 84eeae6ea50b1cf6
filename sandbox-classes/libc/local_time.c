// Dates in the local time zone.
#include <errno.h>
#include <sys/reent.h>

#include "sandbox-classes/libc/calendar.h"

struct tm* localtime_r(const time_t* time, struct tm* fields) {
  return __cheri_jni_local_time(*time, fields) ? fields : NULL;
}

struct tm* localtime(const time_t* time) {
  tzset();
  return localtime_r(time, (struct tm*)_REENT_TM(_REENT));
}

char* ctime(const time_t* time) {
  const struct tm* fields = localtime(time);
  return fields != NULL ? asctime(fields) : NULL;  // NOLINT(bugprone-unsafe-functions): C defines it so.
}

char* ctime_r(const time_t* time, char* text) {
  struct tm fields;
  return localtime_r(time, &fields) != NULL ? asctime_r(&fields, text) : NULL;  // NOLINT(bugprone-unsafe-functions)
}

// Corrects `time` until the clocks show `clock` then. Where they skip it, the guesses alternate between the two sides
// of the gap, and the answer is on the side that was not asked for: in summer time, if neither was.
static bool find_time(time_t clock, int wanted_dst, time_t* time, struct tm* fields) {
  enum { MOST_GUESSES = 6 };
  time_t guesses[2] = {*time, *time};
  bool was_dst = false;
  for (int count = 0; count < MOST_GUESSES && __cheri_jni_local_time(*time, fields); ++count) {
    const long error = clock - seconds_as_utc(fields);
    const bool is_dst = fields->tm_isdst != 0;
    const bool alternates = *time == guesses[0] && *time != guesses[1];
    if (error == 0 || (alternates && (wanted_dst < 0 ? was_dst <= is_dst : (wanted_dst != 0) != is_dst))) {
      return true;
    }
    guesses[0] = guesses[1];
    guesses[1] = *time;
    *time += error;
    was_dst = is_dst;
  }
  errno = EOVERFLOW;
  return false;
}

// For a date that claims summer time in winter, or the reverse: the offset of the nearest week where the claim holds.
static time_t time_by_nearest_offset(time_t clock, time_t time, bool is_dst) {
  enum { SHORTEST_SEASON = 601200, LONGEST_SEARCH = 457243200 / 2 + SHORTEST_SEASON };
  for (long distance = SHORTEST_SEASON; distance < LONGEST_SEARCH; distance += SHORTEST_SEASON) {
    for (time_t other = time - distance; other <= time + distance; other += 2 * distance) {
      struct tm fields;
      if (__cheri_jni_local_time(other, &fields) && (fields.tm_isdst != 0) == is_dst) {
        return other + clock - seconds_as_utc(&fields);
      }
    }
  }
  return time + (is_dst ? -HOUR : HOUR);
}

// C leaves open what a skipped or repeated time means. These are glibc's choices, which include starting from the
// offset of the call before.
time_t mktime(struct tm* fields) {
  static long last_offset;
  tzset();
  // Seconds out of range count as time that has passed, whatever the clocks did meanwhile.
  const long extra_seconds = fields->tm_sec < 0 ? fields->tm_sec : (fields->tm_sec > 59 ? fields->tm_sec - 59 : 0);
  const time_t clock = seconds_as_utc(fields) - extra_seconds;
  time_t time = clock - __atomic_load_n(&last_offset, __ATOMIC_RELAXED);
  struct tm found;
  if (!find_time(clock, fields->tm_isdst, &time, &found)) {
    return -1;
  }
  if (fields->tm_isdst >= 0 && (fields->tm_isdst != 0) != (found.tm_isdst != 0) && seconds_as_utc(&found) == clock) {
    time = time_by_nearest_offset(clock, time, fields->tm_isdst != 0);
  }
  __atomic_store_n(&last_offset, clock - time, __ATOMIC_RELAXED);
  time += extra_seconds;
  if (!__cheri_jni_local_time(time, &found)) {
    return -1;
  }
  *fields = found;
  return time;
}
