// What the standards leave open, and programs have come to expect of glibc.
#include <arpa/inet.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <math.h>
#include <netdb.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wchar.h>

#include "transcript.h"

static int by_tens(const void* left, const void* right) { return *(const int*)left / 10 - *(const int*)right / 10; }

static void sequences(void) {
  int numbers[100];
  for (size_t i = 0; i < COUNT(numbers); ++i) {
    numbers[i] = (int)(next_random() % 100);
  }
  qsort(numbers, COUNT(numbers), sizeof(int), by_tens);
  qsort(numbers, COUNT(numbers) / 3, 3 * sizeof(int), by_tens);
  for (size_t i = 0; i < COUNT(numbers); ++i) {
    printf("%d ", numbers[i]);
  }
  unsigned seed = 7;
  for (int round = 0; round < 3; ++round) {
    SHOW(rand_r(&seed));
    SHOW(lrand48());
    SHOW(mrand48());
    SHOW(drand48() * 1e15);
    srand48(round * 100000L);
  }
}

static void texts(void) {
  for (int error = -1; error < 140; ++error) {
    printf("%s; %s\n", strerror(error), strsignal(error));
  }
  errno = EPERM;
  printf("%m [%p] [%10p] [%-8p] [%p] [%s] [%.3s] [%8s]\n", NULL, NULL, NULL, (void*)255, (char*)NULL, (char*)NULL,
         (char*)NULL);
  printf("%f %F %e %5.1g %08f %+a\n", -NAN, -NAN, -INFINITY, NAN, INFINITY, NAN);
  printf("%a %a %a %.0a %.1a %A\n", 0.0, 1.0, 0x1p-1022, 1.5, 1.03125, -0.75);
  printf("%#.0o %#.0x %.0d %+.0d %#5.3x %-+6.2d|%5c|\n", 0, 0, 0, 0, 10, 3, 'c');
  int number = 0;
  double real = 0;
  char* word = NULL;
  SHOW(sscanf("-0x1.e8p+4 0x1F", "%lf %i", &real, &number));
  SHOW(real * 100 + number);
  SHOW(sscanf("some words", "%ms", &word));
  SHOW_TEXT(word);
  free(word);
  SHOW_ERROR(strtol("x", NULL, 10));
  SHOW_ERROR(strtol("1", NULL, 99));
  SHOW_ERROR(strtod("1e-320", NULL) > 0);
  SHOW(wcstol(L" 12", NULL, 10) + wcstod(L" 1.5", NULL) * 2);
  SHOW_ERROR(isnan(sqrt(-1)));
  SHOW_ERROR(isinf(log(0)));
  SHOW_ERROR(isinf(exp(1000)));
  SHOW_ERROR(isnan(acos(2)));
  SHOW_ERROR(isnan(fmod(1, 0)));
  SHOW_ERROR(isinf(pow(0, -1)));
}

static void pages(void) {
  enum { PAGE = 4096 };
  char* anonymous = mmap(NULL, 3L * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(anonymous, 1, 3L * PAGE);
  SHOW(madvise(anonymous + PAGE, 1, MADV_DONTNEED));
  SHOW(anonymous[PAGE - 1] * 100 + anonymous[2L * PAGE - 1] * 10 + anonymous[2L * PAGE]);
  SHOW_ERROR(munmap(anonymous + 1, PAGE));
  SHOW(munmap(anonymous, PAGE) + munmap(anonymous + 2L * PAGE, PAGE));
  SHOW(anonymous[PAGE]);
  SHOW(munmap(anonymous + PAGE, PAGE));

  const int file = open("pages", O_RDWR | O_CREAT, 0600);
  SHOW(write(file, "contents", 8));
  char* private = mmap(NULL, 2, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
  private[0] = 'C';
  SHOW_TEXT(private);
  SHOW(madvise(private, PAGE, MADV_DONTNEED));
  SHOW_TEXT(private);
  SHOW_ERROR(mmap(NULL, 2, PROT_READ, MAP_PRIVATE, file, 1));
  SHOW_ERROR(isatty(file));
  SHOW_ERROR(isatty(1));
  SHOW_ERROR(isatty(99));
  SHOW(sysconf(_SC_NPROCESSORS_ONLN));
  SHOW(sysconf(_SC_PHYS_PAGES));
}

static void addresses(void) {
  static const char* const hosts[] = {"127.1", "0x7f.0.0.010", "1.2.3.256", "::1", "name", NULL};
  for (size_t i = 0; i < COUNT(hosts); ++i) {
    struct addrinfo* list = NULL;
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_PASSIVE};
    const int error = getaddrinfo(hosts[i], "80", &hints, &list);
    printf("%x %s\n", inet_addr(hosts[i] ?: "1"), error != 0 ? gai_strerror(error) : "found");
    for (const struct addrinfo* answer = list; answer != NULL; answer = answer->ai_next) {
      printf("%d %d %d\n", answer->ai_family, answer->ai_socktype, answer->ai_protocol);
    }
    freeaddrinfo(list);
  }
}

static void variables(void) {
  setenv("KEPT", "a long value", 1);
  const char* before = getenv("KEPT");
  setenv("KEPT", "=short", 1);
  printf("%s %s\n", before, getenv("KEPT"));
  static char shared[] = "SHARED=1";
  putenv(shared);
  shared[7] = '2';
  SHOW_TEXT(getenv("SHARED"));
  SHOW_ERROR(setenv("A=", "", 1));
}

void habits(void) {
  sequences();
  texts();
  pages();
  addresses();
  variables();
  regex_t expression;
  SHOW(regcomp(&expression, "^[a-z]+\\.[[:digit:]]$", REG_EXTENDED));
  SHOW(regexec(&expression, "file.1", 0, NULL, 0));
  regfree(&expression);
  SHOW(fnmatch("*.[ch]", "file.c", 0));
}
