// On their own, because many programs have a getline of their own.
#include <stdio.h>

ssize_t getline(char** line, size_t* capacity, FILE* stream) { return __getdelim(line, capacity, '\n', stream); }

ssize_t getdelim(char** line, size_t* capacity, int delimiter, FILE* stream) {
  return __getdelim(line, capacity, delimiter, stream);
}
