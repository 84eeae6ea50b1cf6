// A C library with no JNI, for the foreign-function API.
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifndef __CHERI_JNI__
#pragma GCC visibility push(default)
#endif

int counter = 41;

__attribute__((visibility("hidden"))) void absent(void) {}
void nothing(void) {}
int count(void) { return ++counter; }
bool is_odd(int8_t value) { return (value & 1) != 0; }
int16_t narrow(int8_t a, int16_t b, uint16_t c, bool d) { return (int16_t)(a + b + c + d); }
long six(long a, long b, long c, long d, long e, long f) { return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f; }
float halve(float value) { return value / 2; }

double many(int a, double b, long c, float d, int e, int f, int g, int h, int8_t i, double j, double k, double l,
            double m, double n, double o, float p, long q) {
  return a + 2 * b + 3.0 * (double)c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l +
         13 * m + 14 * n + 15 * o + 16 * p + 17.0 * (double)q;
}

// One structure for each way of passing one.
struct small {
  int8_t bytes[3];
};
struct floats {
  float x, y, z;
};
struct mixed {
  double real;
  int whole;
};
struct pair {
  long first, second;
};
struct large {
  long values[4];
  const char* text;
};
union either {
  float real;
  int whole;
};

struct small turn_small(struct small in) { return (struct small){{in.bytes[2], in.bytes[0], in.bytes[1]}}; }
struct floats turn_floats(struct floats in) { return (struct floats){in.z, in.x, in.y}; }
struct mixed turn_mixed(struct mixed in) { return (struct mixed){in.whole, (int)in.real}; }
union either next_either(union either in) { return (union either){.whole = in.whole + 1}; }

// The pair does not fit the last register, which `f` then takes.
struct pair late_pair(long a, long b, long c, long d, long e, struct pair in, long f) {
  return (struct pair){in.second + a + b + c + d + e, in.first + f};
}

struct large turn_large(int by, struct large in) {
  return (struct large){{in.values[3] + by, in.values[0], in.values[1], (long)strlen(in.text)}, "turned"};
}

// Each letter names an argument.
double sum_of(const char* types, ...) {
  va_list list;
  va_start(list, types);
  double sum = 0;
  for (; *types != '\0'; ++types) {
    sum += *types == 'i'   ? va_arg(list, int)
           : *types == 'd' ? va_arg(list, double)
           : *types == 's' ? (double)strlen(va_arg(list, const char*))
                           : (double)va_arg(list, struct pair).second;
  }
  va_end(list);
  return sum;
}

int fail_with(int error) {
  errno = error;
  return -1;
}

void fill(char* to, long size, int value) { memset(to, value, size); }
void move(char* to, const char* from, long size) { memmove(to, from, size); }
int byte_at(const volatile char* bytes, long index) { return bytes[index]; }
long distance(const char* from, const char* to) { return to - from; }
const char* find_byte(const char* text, int wanted) { return strchr(text, wanted); }
const char* greeting(void) { return "hello"; }
char* duplicate(const char* text) { return strdup(text); }
void duplicate_into(char** to, const char* text) { *to = strdup(text); }
long length_through(const char* const* text) { return (long)strlen(*text); }
void* as_pointer(uintptr_t number) { return (void*)number; }
void store_pointer(void** to, uintptr_t number) { *to = (void*)number; }
uintptr_t as_number(void* pointer) { return (uintptr_t)pointer; }

static const volatile char* kept;
void keep(const char* bytes) { kept = bytes; }
int read_kept(void) { return *kept; }

static int setting;
static int (*handler)(int);
int* set_up(int value, int (*given)(int)) {
  setting = value;
  handler = given;
  int* state = malloc(sizeof *state);
  *state = 2 * value;
  return state;
}
int use_set_up(const int* state) { return handler(setting + *state); }

void crash(void) { *(volatile int*)as_pointer(8) = 1; }

static int twice(int value) { return 2 * value; }
int (*give_function(void))(int) { return twice; }

int call_int(int (*function)(int), int value) { return function(value); }
long length_of_result(const char* (*function)(void)) { return (long)strlen(function()); }
int call_stored(int (*const* function)(int), int value) { return (*function)(value); }
void sort(int* values, size_t count, int (*compare)(const void*, const void*)) {
  qsort(values, count, sizeof *values, compare);
}

double call_many(double (*function)(int, double, long, float, int, int, int, int, int8_t, double, double, double,
                                    double, double, double, float, long)) {
  return function(1, 2, 3, 4, 5, 6, 7, 8, -9, 10, 11, 12, 13, 14, 15, 16, 17);
}

long call_with_structures(struct large (*function)(struct mixed, struct large), struct floats (*other)(const char*)) {
  char local[] = "local";
  const struct large result = function((struct mixed){1.5, 2}, (struct large){{3, 4, 5, 6}, "seven"});
  return result.values[0] + result.values[3] + (long)strlen(result.text) + (long)other(local).z;
}

#ifndef __CHERI_JNI__
struct job {
  int (*function)(int);
  int value;
};

static void* run_job(void* raw) {
  struct job* job = raw;
  job->value = job->function(job->function(job->value));
  return NULL;
}

int call_on_thread(int (*function)(int), int value) {
  struct job job = {function, value};
  pthread_t thread;
  return pthread_create(&thread, NULL, run_job, &job) == 0 && pthread_join(thread, NULL) == 0 ? job.value : -1;
}
#endif
