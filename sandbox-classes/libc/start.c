// Where `cheri-jni run` enters a program.
#include "sandbox-classes/libc/host.h"

int main(int count, char** arguments);

int cheri_jni_start(int count, char** arguments) {
  const int status = main(count, arguments);
  __cheri_jni_finish();
  return status;
}
