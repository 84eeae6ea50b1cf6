// Reading clocks, and sleeping.
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

#include "sandbox-classes/libc/host.h"

int clock_gettime(clockid_t clock, struct timespec* now) { return (int)SYSTEM_CALL(SYS_clock_gettime, clock, now); }
int clock_getres(clockid_t clock, struct timespec* step) { return (int)SYSTEM_CALL(SYS_clock_getres, clock, step); }
int timespec_get(struct timespec* now, int base) {
  return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, now) == 0 ? base : 0;
}

int gettimeofday(struct timeval* result, void* zone) {
  struct timespec now;
  if (clock_gettime(CLOCK_REALTIME, &now) != 0) {
    return -1;
  }
  *result = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
  if (zone != NULL) {
    *(struct timezone*)zone = (struct timezone){0, 0};
  }
  return 0;
}

time_t time(time_t* result) {
  struct timespec now;
  const time_t seconds = clock_gettime(CLOCK_REALTIME, &now) == 0 ? now.tv_sec : -1;
  if (result != NULL) {
    *result = seconds;
  }
  return seconds;
}

clock_t clock(void) {
  struct timespec used;
  return clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) == 0 ? used.tv_sec * CLOCKS_PER_SEC + used.tv_nsec / 1000 : -1;
}

clock_t times(struct tms* used) { return SYSTEM_CALL(SYS_times, used); }

int clock_nanosleep(clockid_t clock, int flags, const struct timespec* length, struct timespec* left) {
  return (int)-RAW_SYSTEM_CALL(SYS_clock_nanosleep, clock, flags, length, left);
}

int nanosleep(const struct timespec* length, struct timespec* left) {
  return (int)SYSTEM_CALL(SYS_nanosleep, length, left);
}

int usleep(useconds_t microseconds) {
  return nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000L}, NULL);
}

unsigned sleep(unsigned seconds) {
  struct timespec left = {seconds, 0};
  return nanosleep(&left, &left) == 0 ? 0 : left.tv_sec;
}
