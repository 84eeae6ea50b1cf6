#include "sandbox-classes/binary-guest/environment.h"

#include <dlfcn.h>
#include <locale.h>
#include <stdio.h>

#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/libc/withheld_variable.h"

static bool is_supervised;

void adopt_environment(void) {
  is_supervised = true;
  setlocale(LC_ALL, "");  // As the JVM does when it starts.
  // The C library would decide by the descriptor here, which is not the JVM's.
  if (layout.output_is_terminal) {
    setvbuf(stdout, NULL, _IOLBF, 0);
  }
}

static char* find_variable(const char* name) {
  const size_t length = strlen(name);
  for (char** variable = environ; length != 0 && variable != NULL && *variable != NULL; ++variable) {
    if (strncmp(*variable, name, length) == 0 && (*variable)[length] == '=') {
      return *variable + length + 1;
    }
  }
  return NULL;
}

// These take the place of the C library's, whose own look-ups do not come here.
EXPORTED char* getenv(const char* name) {
  char* value = find_variable(name);
  return value == NULL && is_supervised && fetch_variable(name) ? find_variable(name) : value;
}

EXPORTED char* secure_getenv(const char* name) { return getenv(name); }

// Whether a variable is there decides the result unless it is to be replaced.
EXPORTED int setenv(const char* name, const char* value, int replace) {
  if (!replace && getenv(name) != NULL) {
    return 0;
  }
  return ((__typeof__(setenv)*)dlsym(RTLD_NEXT, "setenv"))(name, value, replace);
}
