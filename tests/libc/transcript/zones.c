// Named time zones, and writing and reading dates.
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

#include "transcript.h"

static void show_fields(const struct tm* fields) {
  printf("%d-%d-%d %d:%d:%d day %d, %d dst %d %ld %s\n", fields->tm_year, fields->tm_mon, fields->tm_mday,
         fields->tm_hour, fields->tm_min, fields->tm_sec, fields->tm_wday, fields->tm_yday, fields->tm_isdst,
         fields->tm_gmtoff, fields->tm_zone ?: "none");
}

static void show_mktime(struct tm fields) {
  printf("%ld ", (long)mktime(&fields));
  show_fields(&fields);
}

// Finds each change of offset in a year, and asks for the times that it skips or repeats.
static void changes_in(int year) {
  time_t time = timegm(&(struct tm){.tm_year = year - 1900, .tm_mday = 1});
  struct tm before = *localtime(&time);
  for (const time_t end = time + 366L * 86400; time < end; time += 3L * 3600) {
    const struct tm now = *localtime(&time);
    for (int step = 0; now.tm_gmtoff != before.tm_gmtoff && step < 3 * 10; ++step) {
      struct tm fields = before;
      fields.tm_min += step / 3 * 30;
      fields.tm_isdst = step % 3 - 1;
      show_mktime(fields);
    }
    before = now;
  }
}

static void dates_in(const char* zone) {
  zone != NULL ? setenv("TZ", zone, 1) : unsetenv("TZ");
  tzset();
  printf("%s: %s %s %ld %d\n", zone ?: "unset", tzname[0], tzname[1], timezone, daylight);
  for (int round = 0; round < 40; ++round) {
    const time_t time = (time_t)(next_random() % 8000000000) - 3500000000;
    struct tm fields = *localtime(&time);
    printf("%s %s ", tzname[0], tzname[1]);
    show_fields(&fields);
    fields.tm_sec += (int)(next_random() % 2000000) - 1000000;
    fields.tm_isdst = round % 3 - 1;
    show_mktime(fields);
  }
  changes_in(1945);
  changes_in(2011);
  changes_in(2050);
}

static void write_dates(void) {
  static const char* const patterns[] = {
      "%a %A %b %B %c %C %d %D %e %F %g %G %h %H %I %j %k %l %m %M",
      "%p %P %r %R %s %S %T %u %U %V %w %W %x %X %y %Y %z %Z %%%n%t|",
      "%-d %_m %0e %^a %#b %#Z %#p %^c %10B %010A %6Y %_5j %-4H %12F %Ey %Od %OB %q %5q %"};
  for (int round = 0; round < 60; ++round) {
    const time_t new_year = timegm(&(struct tm){.tm_year = 100 + round, .tm_mday = round % 7 - 2});
    const time_t time = round % 2 ? new_year : (time_t)(next_random() % 90000000000) - 70000000000;
    char text[300];
    for (size_t i = 0; i < COUNT(patterns); ++i) {
      printf("%zu ", strftime(text, sizeof text, patterns[i], localtime(&time)));
      puts(text);
    }
    SHOW(strftime(text, 5, "%H:%M", localtime(&time)));
  }
  wchar_t wide[40];
  SHOW(wcsftime(wide, COUNT(wide), L"on %A, %-d %b%%", gmtime(&(time_t){0})));
  printf("%ls %s", wide, ctime(&(time_t){1700000000}));
  SHOW_ERROR(gmtime(&(time_t){INT64_MAX}) == NULL);
}

static void read_dates(void) {
  static const char* const cases[][2] = {{"2024-02-29T13:05:09+05:30x", "%FT%T%z"},
                                         {"monday  JULY 4 76", "%a %b %e %y"},
                                         {"12:30 am", "%I:%M %p"},
                                         {"07:01:02 PM CET x", "%r %Z"},
                                         {"2023 200", "%Y %j"},
                                         {"2023 10 3", "%Y %U %w"},
                                         {"2023 10 7", "%Y %W %u"},
                                         {"19 05 1/2", "%C %y %m/%d"},
                                         {"1700000000", "%s"},
                                         {"Thu Jan  1 01:02:03 1970", "%c"},
                                         {"20240131", "%Y%m%d"},
                                         {"45", "%d"},
                                         {"13", "%m"},
                                         {"Z", "%z"},
                                         {"a", "b"}};
  for (size_t i = 0; i < COUNT(cases); ++i) {
    struct tm fields = {0};
    SHOW_TEXT(strptime(cases[i][0], cases[i][1], &fields));
    show_fields(&fields);
  }
}

void zones(void) {
  const char* inherited = getenv("TZ");
  SHOW_TEXT(ctime(&(time_t){0}));
  static const char* const names[] = {"Europe/Berlin",
                                      ":America/New_York",
                                      "Europe/Dublin",
                                      "Australia/Lord_Howe",
                                      "Pacific/Apia",
                                      "/usr/share/zoneinfo/Asia/Kolkata",
                                      "America/Nuuk",
                                      "Africa/Casablanca",
                                      "Asia/Tokyo",
                                      "UTC",
                                      "Nowhere/Special",
                                      "",
                                      "<+0330>-3:30",
                                      "AAA3BBB,J60/1,300/-1:30",
                                      "NZST-12NZDT,M9.5.0,M4.1.0/3",
                                      NULL};
  for (size_t i = 0; i < COUNT(names); ++i) {
    dates_in(names[i]);
  }
  dates_in(inherited);
  write_dates();
  read_dates();
}
