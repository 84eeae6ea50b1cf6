// Asks what the JVM may have prefetched, and does what may be postponed.
#include "libcheri-jni/binary/process/test_libraries/common.h"

word ask(word operation, word argument, word offset) {
  return __cheri_jni_host_call(operation, argument + offset, 0, 0, 0, 0);
}

// Gives what it was lent.
word borrow(word get, word argument, word release, word wanted) {
  const word loan = wanted != 0 ? ask(get, argument, 0) : 0;
  return wanted != 0 ? loan + __cheri_jni_host_call(release, argument, loan, 0, 0, 0) : 0;
}

// Gives the answer to the second call, which is zero if it was postponed.
word make_and_fill(word make, word length, word fill, word count) {
  static const char elements[100];
  return __cheri_jni_host_call(fill, ask(make, length, 0), 0, count, (word)elements, 0);
}

void ask_often(word operation, word times) {
  for (word i = 0; i < times; ++i) {
    ask(operation, i, 0);
  }
}

word ask_about_eighth(word operation, word b, word c, word d, word e, word f, word g, word argument) {
  return ask(operation, argument + b + c + d + e + f + g, 0);
}

// Gives the answer, which is zero if the call was postponed.
word release(word operation, word pointer, word mode) {
  return __cheri_jni_host_call(operation, 1, pointer, mode, 0, 0);
}
