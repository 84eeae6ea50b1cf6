// The variables that the policy grants. Only programs that mention the environment link this.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sandbox-classes/libc/host.h"

static char* no_variables[] = {NULL};
char** environ = no_variables;

char* secure_getenv(const char* name) { return getenv(name); }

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
