// Arithmetic on dates, and the local time zone.
#ifndef CHERI_JNI_LIBC_CALENDAR_H
#define CHERI_JNI_LIBC_CALENDAR_H

#include <stdbool.h>
#include <time.h>

enum { HOUR = 3600, DAY = 24 * HOUR };

static inline long floor_divide(long value, long divisor) { return value / divisor - (value % divisor < 0); }
static inline long floor_remainder(long value, long divisor) { return value - floor_divide(value, divisor) * divisor; }
static inline bool is_leap_year(long year) { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }

// Since 1970, which began on a Thursday. The month counts from 0, and it and the day may be out of range.
static inline long days_until(long year, long month, long day) {
  // Years that start in March end with their leap day, and their months have a regular pattern of lengths.
  const long months = year * 12 + month - 2;
  const long whole_years = floor_divide(months, 12);
  const long leap_days = floor_divide(whole_years, 4) - floor_divide(whole_years, 100) + floor_divide(whole_years, 400);
  const long days_before_1970 = 719468;
  return whole_years * 365 + leap_days + (153 * (months - whole_years * 12) + 2) / 5 + day - 1 - days_before_1970;
}

static inline int weekday_of(long days) { return (int)floor_remainder(days + 4, 7); }

static inline time_t seconds_as_utc(const struct tm* fields) {
  const long days = days_until(fields->tm_year + 1900L, fields->tm_mon, fields->tm_mday);
  return ((days * 24 + fields->tm_hour) * 60 + fields->tm_min) * 60 + fields->tm_sec;
}

// Sets all but the zone's fields. False, with errno set, if the year is too large.
bool __cheri_jni_split_time(time_t time, long offset, struct tm* fields);

// The same, with the zone's fields, in the zone that tzset last found. Updates tzname, as glibc does.
bool __cheri_jni_local_time(time_t time, struct tm* fields);

#endif
