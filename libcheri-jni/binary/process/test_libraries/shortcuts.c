// Asks what the JVM may have prefetched, and does what may be postponed.
#include "libcheri-jni/binary/process/test_libraries/common.h"

word ask(word operation, word argument, word offset) {
  return __cheri_jni_host_call(operation, argument + offset, 0, 0, 0, 0);
}

void ask_often(word operation, word times) {
  for (word i = 0; i < times; ++i) {
    ask(operation, i, 0);
  }
}
