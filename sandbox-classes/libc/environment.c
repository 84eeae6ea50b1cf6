// The variables that the host gives. Only programs that mention the environment link this.
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/lock.h>
#include <unistd.h>

#include "sandbox-classes/libc/host.h"
#include "sandbox-classes/libc/withheld_variable.h"

static char* no_variables[] = {NULL};
char** environ = no_variables;

static _LOCK_T lock;  // For changes. As in glibc, getenv must not run meanwhile.

// Before the program's own constructors.
__attribute__((constructor(1))) static void load_environment(void) {
  const size_t size = HOST_CALL(CHERI_JNI_ENVIRONMENT, NULL, 0);
  if (size == 0) {
    return;
  }
  // The shortest variable, "A=", takes three bytes.
  const size_t most = size / 3 + 1;
  char** variables = calloc(1, most * sizeof(char*) + size);
  if (variables == NULL) {
    abort();
  }
  char* text = (char*)(variables + most);
  HOST_CALL(CHERI_JNI_ENVIRONMENT, text, size);
  environ = variables;
  for (size_t at = 0; at < size; at += strlen(text + at) + 1) {
    *variables++ = text + at;
  }
}

// The variable's place, or the null at the end.
static char** place_of(const char* name, size_t length) {
  char** place = environ ?: no_variables;
  while (*place != NULL && (**place != *name || strncmp(*place, name, length) != 0 || (*place)[length] != '=')) {
    ++place;
  }
  return place;
}

char* getenv(const char* name) {
  const size_t length = strlen(name);
  char* variable = *place_of(name, length);
  if (variable == NULL && fetch_variable(name)) {
    variable = *place_of(name, length);
  }
  return variable != NULL ? variable + length + 1 : NULL;
}

char* secure_getenv(const char* name) { return getenv(name); }

static bool is_name(const char* name) { return name != NULL && *name != '\0' && strchr(name, '=') == NULL; }

int unsetenv(const char* name) {
  if (!is_name(name)) {
    return fail(EINVAL);
  }
  is_first_request(name);  // From now on, it is missing because the program wants that.
  __lock_acquire(lock);
  for (char** place = place_of(name, strlen(name)); *place != NULL; ++place) {
    place[0] = place[1];
  }
  __lock_release(lock);
  return 0;
}

// The string itself becomes part of the environment.
int putenv(char* variable) {
  static char** own_list;
  const size_t length = strcspn(variable, "=");
  if (variable[length] == '\0') {
    return unsetenv(variable);
  }
  __lock_acquire(lock);
  char** place = place_of(variable, length);
  if (*place == NULL) {
    const size_t count = environ != NULL ? place - environ : 0;
    char** list = memcpy(calloc(count + 2, sizeof *list), environ ?: no_variables, count * sizeof *list);
    free(own_list);
    environ = own_list = list;
    place = &list[count];
  }
  *place = variable;
  __lock_release(lock);
  return 0;
}

static int compare_texts(const void* left, const void* right) { return strcmp(left, right); }

// Programs keep getenv's result across a setenv, to restore it later. So no string is freed, and each is kept once.
int setenv(const char* name, const char* value, int replace) {
  static void* strings;
  if (!is_name(name)) {
    return fail(EINVAL);
  }
  if (!replace && getenv(name) != NULL) {
    return 0;
  }
  char* variable = malloc(strlen(name) + strlen(value) + 2);
  stpcpy(stpcpy(stpcpy(variable, name), "="), value);
  __lock_acquire(lock);
  char* kept = *(char**)tsearch(variable, &strings, compare_texts);
  __lock_release(lock);
  if (kept != variable) {
    free(variable);
  }
  return putenv(kept);
}
