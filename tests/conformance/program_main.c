// Makes a JNI library of a C program, for Program.java. Link it with --wrap=exit, as a library that exits is a fault.
#include <setjmp.h>
#include <stdio.h>

int main(int count, char** arguments);

static jmp_buf end;
static int status;

_Noreturn void __wrap_exit(int given) {
  status = given;
  longjmp(end, 1);
}

int Java_Program_run(void) {
  static char* arguments[] = {"program", NULL};
  if (setjmp(end) == 0) {
    status = main(1, arguments);
  }
  return fflush(NULL) == 0 ? status : 1;
}
