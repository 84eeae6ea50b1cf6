#include "tests/native/scopes/state.h"

NATIVE(jint, global, jint value) { return exchange(value); }
NATIVE(jint, object, jint value) { return exchange(value); }
NATIVE(jint, method, jint value) { return exchange(value); }
NATIVE(jint, siblingGlobal, jint value) { return exchange(value); }
NATIVE(jint, siblingObject, jint value) { return exchange(value); }
NATIVE(jint, siblingMethod, jint value) { return exchange(value); }
NATIVE(jint, ofClass, jint value) { return exchange(value); }

NATIVE(void, abortObject) { abort(); }

NATIVE(jint, methodAround, jint value, jobject callback) {
  exchange(value);
  run_java(env, callback);
  return exchange(0);
}

// What earlier calls left on the heap must not show through.
NATIVE(jint, methodFindsResidue) {
  enum { kSize = 200 };
  volatile unsigned char* volatile fresh = malloc(kSize);
  jint residue = 0;
  for (int index = 0; index < kSize; ++index) {
    residue += fresh[index] == 0xA5;
    fresh[index] = 0xA5;
  }
  free((void*)fresh);
  return residue;
}
