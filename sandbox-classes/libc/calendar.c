// Dates in UTC.
#include "sandbox-classes/libc/calendar.h"

#include <errno.h>
#include <limits.h>

bool __cheri_jni_split_time(time_t time, long offset, struct tm* fields) {
  long seconds = time % DAY + offset;
  const long days = time / DAY + floor_divide(seconds, DAY);
  seconds = floor_remainder(seconds, DAY);
  const long days_in_400_years = 146097;
  long year = 1971 + floor_divide(days * 400, days_in_400_years);  // Never too early.
  while (days_until(year, 0, 1) > days) {
    --year;
  }
  if (year - 1900 < INT_MIN || year - 1900 > INT_MAX) {
    errno = EOVERFLOW;
    return false;
  }
  fields->tm_year = (int)(year - 1900);
  fields->tm_yday = (int)(days - days_until(year, 0, 1));
  fields->tm_mon = fields->tm_yday / 31;  // At most one too early.
  fields->tm_mon += days_until(year, fields->tm_mon + 1, 1) <= days;
  fields->tm_mday = (int)(days - days_until(year, fields->tm_mon, 0));
  fields->tm_wday = weekday_of(days);
  fields->tm_hour = (int)(seconds / HOUR);
  fields->tm_min = (int)(seconds / 60 % 60);
  fields->tm_sec = (int)(seconds % 60);
  return true;
}

struct tm* gmtime_r(const time_t* time, struct tm* fields) {
  fields->tm_isdst = 0;
  fields->tm_gmtoff = 0;
  fields->tm_zone = "GMT";
  return __cheri_jni_split_time(*time, 0, fields) ? fields : NULL;
}

time_t timegm(struct tm* fields) {
  const time_t time = seconds_as_utc(fields);
  return gmtime_r(&time, fields) != NULL ? time : -1;
}
