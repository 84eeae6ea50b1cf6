// Adds tm_gmtoff, tm_zone and timegm to newlib's calendar.
#include <time.h>

struct tm* __newlib_gmtime_r(const time_t*, struct tm*);
struct tm* __newlib_localtime_r(const time_t*, struct tm*);
time_t __newlib_mktime(struct tm*);

static long floor_divide(long value, long divisor) { return value / divisor - (value % divisor < 0); }

static time_t seconds_as_utc(const struct tm* fields) {
  // Years that start in March end with their leap day, and their months have a regular pattern of lengths.
  const long months = (fields->tm_year + 1900L) * 12 + fields->tm_mon - 2;
  const long year = floor_divide(months, 12);
  const long leap_days = floor_divide(year, 4) - floor_divide(year, 100) + floor_divide(year, 400);
  const long days_before_1970 = 719468;
  const long days = year * 365 + leap_days + (153 * (months - year * 12) + 2) / 5 + fields->tm_mday - 1;
  return (((days - days_before_1970) * 24 + fields->tm_hour) * 60 + fields->tm_min) * 60 + fields->tm_sec;
}

static void add_local_zone(time_t time, struct tm* fields) {
  fields->tm_gmtoff = seconds_as_utc(fields) - time;
  fields->tm_zone = tzname[fields->tm_isdst > 0];
}

struct tm* gmtime_r(const time_t* time, struct tm* fields) {
  fields->tm_gmtoff = 0;
  fields->tm_zone = "GMT";
  return __newlib_gmtime_r(time, fields);
}

struct tm* localtime_r(const time_t* time, struct tm* fields) {
  add_local_zone(*time, __newlib_localtime_r(time, fields));
  return fields;
}

time_t mktime(struct tm* fields) {
  const time_t time = __newlib_mktime(fields);
  add_local_zone(time, fields);
  return time;
}

time_t timegm(struct tm* fields) {
  const time_t time = seconds_as_utc(fields);
  gmtime_r(&time, fields);
  return time;
}
