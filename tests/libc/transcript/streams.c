// stdio on files and memory.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "transcript.h"

static void random_access(void) {
  FILE* file = fopen("random", "w+b");
  static unsigned char bytes[20000];
  for (int round = 0; round < 300; ++round) {
    const size_t size = next_random() % (round % 10 ? 50 : sizeof bytes);
    fseeko(file, (off_t)(next_random() % 30000), SEEK_SET);
    size_t sum = 0;
    if (next_random() % 2) {
      sum = fwrite(memset(bytes, round, size), 1, size, file);
    } else {
      for (size_t i = fread(bytes, 1, size, file); i > 0; --i) {
        sum = sum * 31 + bytes[i - 1];
      }
    }
    printf("%zu %ld %d\n", sum, ftell(file), feof(file) != 0);
  }
  SHOW(fseeko(file, 5L << 30, SEEK_SET));
  SHOW(ftello(file));
  SHOW(fclose(file));
}

void streams(void) {
  SHOW_ERROR(fopen("missing", "r"));
  FILE* file = fopen("text", "w");
  SHOW(fprintf(file, "one %d\ntwo\n", 1));
  SHOW(fgetc(file));
  SHOW(ferror(file) != 0);
  file = freopen("text", "a+", file);
  SHOW(fputs("three", file) >= 0);
  rewind(file);
  char word[8];
  int number = 0;
  SHOW(fscanf(file, "%7s %d ", word, &number) * 10 + number);
  SHOW(ungetc('!', file));
  char* line = NULL;
  size_t capacity = 0;
  SHOW(getline(&line, &capacity, file));
  SHOW_TEXT(line);
  free(line);
  SHOW_TEXT(fgets(word, 4, file));
  flockfile(file);
  SHOW(ftrylockfile(file) + getc_unlocked(file));
  funlockfile(file);
  funlockfile(file);
  SHOW(fclose(file));
  SHOW_ERROR(fopen("text", "wx"));
  SHOW(rename("text", "moved") + remove("moved"));

  size_t size = 0;
  file = open_memstream(&line, &size);
  SHOW(fprintf(file, "%s %d", "in memory", 5));
  SHOW(fclose(file));
  file = fmemopen(line, size, "r");
  SHOW(fscanf(file, "in memory %d", &number) * 10 + number);
  SHOW(fclose(file));
  free(line);

  SHOW(setenv("TMPDIR", ".", 1));
  file = tmpfile();
  SHOW(fputc('t', file) + fseek(file, 0, SEEK_SET));
  SHOW(fgetc(file));
  SHOW(fclose(file));
  SHOW(getchar());
  random_access();
}
