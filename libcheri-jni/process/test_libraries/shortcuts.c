// Asks what the JVM may have foretold, and does what may be postponed.
#include "libcheri-jni/process/test_libraries/common.h"

word ask(word operation, word first, word second) { return __cheri_jni_host_call(operation, first, second, 0, 0, 0); }

word ask_late(word operation, word first, word second) {
  usleep(100);
  return ask(operation, first, second);
}

void ask_often(word operation, word first, word times) {
  for (word i = 0; i < times; ++i) {
    ask(operation, first, i);
  }
}
