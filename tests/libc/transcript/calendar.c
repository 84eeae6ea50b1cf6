// Dates, zones and clocks.
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "transcript.h"

static void dates_in(const char* zone) {
  setenv("TZ", zone, 1);
  tzset();
  for (int round = 0; round < 60; ++round) {
    const time_t time = (time_t)(next_random() % 6000000000);
    struct tm fields;
    char text[100];
    strftime(text, sizeof text, "%a %F %T %j %U %G-%V %z %Z", localtime_r(&time, &fields));
    printf("%s %ld %s %d ", text, fields.tm_gmtoff, fields.tm_zone, mktime(&fields) == time);
    const time_t early = -time;
    fields = *gmtime(&early);
    fields.tm_mon -= (int)(next_random() % 40);
    fields.tm_mday += (int)(next_random() % 400);
    printf("%ld ", (long)timegm(&fields));
    fputs(asctime(&fields), stdout);
  }
}

void calendar(void) {
  dates_in("UTC0");
  dates_in("CET-1CEST,M3.5.0,M10.5.0/3");
  struct tm parsed = {0};
  SHOW_TEXT(strptime("29 Feb 2024 13:05 rest", "%d %b %Y %H:%M", &parsed));
  SHOW(timegm(&parsed));

  struct timespec before;
  struct timespec after;
  SHOW(clock_gettime(CLOCK_MONOTONIC, &before));
  SHOW(usleep(2000));
  SHOW(clock_gettime(CLOCK_MONOTONIC, &after));
  SHOW((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec >= 2000000);
  struct timeval now;
  SHOW(gettimeofday(&now, NULL));
  SHOW(now.tv_sec > 1700000000 && time(NULL) >= now.tv_sec - 1);
  SHOW(clock() >= 0 ? CLOCKS_PER_SEC : -1);
  SHOW_ERROR(nanosleep(&(struct timespec){0, -1}, NULL));
}
