// Makes the JNI calls that a Java test spells out, with whatever arguments it chooses. See Script.java.
#include <stdlib.h>
#include <string.h>

#define CLASS jni_Script
#include "tests/native/native_method.h"

// Every argument is a word, whatever the function wants.
#pragma clang diagnostic ignored "-Wint-conversion"

typedef unsigned long word;

enum { REGISTERS = 1024, OPERANDS = 5 };
enum mode { CONSTANT, REGISTER, DATA, OBJECTS };

struct instruction {
  word operation;
  word result;
  struct {
    word mode;
    word value;
  } operands[OPERANDS];
};

static word registers[REGISTERS];
static volatile word* calls_made;

// The names that access control finds in this library.
static const char* const names[] = {
    "org/cherijni/tests/jni/Fixture",
    "org/cherijni/tests/jni/Reachable$Named",
    "org/cherijni/tests/jni/Reachable$Task",
    "org/cherijni/tests/jni/Reachable$Failure",
    "org/cherijni/tests/jni/Reachable$Worker",
    "org/cherijni/tests/jni/Reachable$Lazy",
    "org/cherijni/tests/jni/Reachable$Color",
    "org/cherijni/Sandboxes",
    "org/junit/jupiter/api/Assertions",
    "<init>",
    "absentFromJava",
    "()V",
    "isEnabled",
    "assertTrue",
    "assertNotNull",
    "run",
    "write",
    "size",
    "field",
    "constant",
    "method",
    "methodStatic",
    "store",
    "storeStatic",
    "accept",
    "accept31",
    "raise",
    "zField",
    "bField",
    "cField",
    "sField",
    "iField",
    "jField",
    "fField",
    "dField",
    "lField",
    "zStatic",
    "bStatic",
    "cStatic",
    "sStatic",
    "iStatic",
    "jStatic",
    "fStatic",
    "dStatic",
    "lStatic",
};

#define EACH_PRIMITIVE(X) X(Boolean) X(Byte) X(Char) X(Short) X(Int) X(Long) X(Float) X(Double)

// F is a JNI function with a result and V one without. X is a statement of C.
// clang-format off
#define ARRAY_FUNCTIONS(T) \
  F(New##T##Array, a) F(Get##T##ArrayElements, a, b) V(Release##T##ArrayElements, a, b, c) \
  V(Get##T##ArrayRegion, a, b, c, d) V(Set##T##ArrayRegion, a, b, c, d)
#define CALL_FUNCTIONS(X, T) \
  X(Call##T##Method, a, b, c, d, e) X(Call##T##MethodA, a, b, c) \
  X(CallStatic##T##Method, a, b, c, d, e) X(CallStatic##T##MethodA, a, b, c) \
  X(CallNonvirtual##T##Method, a, b, c, d, e) X(CallNonvirtual##T##MethodA, a, b, c, d)
#define MEMBER_FUNCTIONS(T) \
  F(Get##T##Field, a, b) V(Set##T##Field, a, b, c) F(GetStatic##T##Field, a, b) V(SetStatic##T##Field, a, b, c) \
  CALL_FUNCTIONS(F, T)
#define OPERATIONS \
  X(load, result = *(volatile unsigned char*)a) X(store, *(volatile unsigned char*)a = b) \
  X(loadWord, result = *(volatile word*)a) X(storeWord, *(volatile word*)a = b) \
  X(loadPointer, result = **(volatile unsigned char* volatile*)a) X(storePointer, *(void* volatile*)a = registers) \
  X(storeForEver, for (;;) *(volatile unsigned char*)a = b) \
  X(replicate, replicate(a, b, c)) \
  X(add, result = a + b) X(xor, result = a ^ b) X(malloc, result = calloc(a, 1)) X(free, free(a)) \
  X(literal, result = names[a]) X(function, result = registered) X(countCallsIn, calls_made = a) \
  X(GetEnv, result = (*machine(env))->GetEnv(machine(env), a, b)) \
  X(AttachCurrentThread, result = (*machine(env))->AttachCurrentThread(machine(env), a, b)) \
  X(DetachCurrentThread, result = (*machine(env))->DetachCurrentThread(machine(env))) \
  X(DestroyJavaVM, result = (*machine(env))->DestroyJavaVM(machine(env))) \
  F(GetVersion) F(DefineClass, a, b, c, d) F(FindClass, a) F(FromReflectedMethod, a) F(FromReflectedField, a) \
  F(ToReflectedMethod, a, b, c) F(ToReflectedField, a, b, c) F(GetSuperclass, a) F(IsAssignableFrom, a, b) \
  F(Throw, a) F(ThrowNew, a, b) F(ExceptionOccurred) V(ExceptionDescribe) V(ExceptionClear) F(ExceptionCheck) \
  V(FatalError, a) F(PushLocalFrame, a) F(PopLocalFrame, a) F(EnsureLocalCapacity, a) F(NewLocalRef, a) \
  F(NewGlobalRef, a) F(NewWeakGlobalRef, a) V(DeleteLocalRef, a) V(DeleteGlobalRef, a) V(DeleteWeakGlobalRef, a) \
  F(IsSameObject, a, b) F(GetObjectRefType, a) F(AllocObject, a) F(NewObject, a, b, c, d, e) F(NewObjectA, a, b, c) \
  F(GetObjectClass, a) F(IsInstanceOf, a, b) F(GetModule, a) F(GetMethodID, a, b, c) F(GetStaticMethodID, a, b, c) \
  F(GetFieldID, a, b, c) F(GetStaticFieldID, a, b, c) F(NewString, a, b) F(NewStringUTF, a) F(GetStringLength, a) \
  F(GetStringUTFLength, a) F(GetStringChars, a, b) V(ReleaseStringChars, a, b) F(GetStringUTFChars, a, b) \
  V(ReleaseStringUTFChars, a, b) F(GetStringCritical, a, b) V(ReleaseStringCritical, a, b) \
  V(GetStringRegion, a, b, c, d) V(GetStringUTFRegion, a, b, c, d) F(GetArrayLength, a) F(NewObjectArray, a, b, c) \
  F(GetObjectArrayElement, a, b) V(SetObjectArrayElement, a, b, c) F(GetPrimitiveArrayCritical, a, b) \
  V(ReleasePrimitiveArrayCritical, a, b, c) F(RegisterNatives, a, b, c) F(UnregisterNatives, a) F(MonitorEnter, a) \
  F(MonitorExit, a) F(NewDirectByteBuffer, a, b) F(GetDirectBufferAddress, a) F(GetDirectBufferCapacity, a) \
  EACH_PRIMITIVE(ARRAY_FUNCTIONS) EACH_PRIMITIVE(MEMBER_FUNCTIONS) MEMBER_FUNCTIONS(Object) CALL_FUNCTIONS(V, Void)
// clang-format on
#define F(name, ...) X(name, count(); result = (*env)->name(env, ##__VA_ARGS__))
#define V(name, ...) X(name, count(); (*env)->name(env, ##__VA_ARGS__))

#define X(name, statement) OPERATION_##name,
enum operation { OPERATIONS };
#undef X

static jint registered(JNIEnv* env, jobject self) { return 42; }

__attribute__((noinline)) static void count(void) {
  if (calls_made != NULL) {
    ++*calls_made;
  }
}

// Fills `total` bytes with copies of the first `size`.
static void replicate(char* start, word size, word total) {
  for (; size < total; size *= 2) {
    memcpy(start + size, start, size < total - size ? size : total - size);
  }
}

static JavaVM* machine(JNIEnv* env) {
  JavaVM* found = NULL;
  (*env)->GetJavaVM(env, &found);
  return found;
}

__attribute__((noinline)) static word execute(JNIEnv* env, word operation, word a, word b, word c, word d, word e) {
  word result = 0;
  switch (operation) {
#define X(name, statement) \
  case OPERATION_##name:   \
    statement;             \
    break;
    OPERATIONS  // NOLINT(bugprone-signed-char-misuse): a jbyte is a number.
#undef X
        default : abort();
  }
  return result;
}

// The program is a count, that many instructions, then data. Its result is the last instruction's.
static word interpret(JNIEnv* env, jlongArray source, jint length, jobjectArray objects) {
  word* program = malloc(length * sizeof(word));
  (*env)->GetLongArrayRegion(env, source, 0, length, (jlong*)program);
  const struct instruction* instructions = (const struct instruction*)(program + 1);
  char* data = (char*)(instructions + program[0]);
  word result = 0;
  for (const struct instruction* next = instructions; (char*)next != data; ++next) {
    word values[OPERANDS];
    for (int i = 0; i < OPERANDS; ++i) {
      const word mode = next->operands[i].mode;
      const word value = next->operands[i].value;
      values[i] = mode == CONSTANT   ? value
                  : mode == REGISTER ? registers[value]
                  : mode == DATA     ? (word)(data + value)
                                     : (word)objects;
    }
    result = execute(env, next->operation, values[0], values[1], values[2], values[3], values[4]);
    registers[next->result] = result;
  }
  calls_made = NULL;
  free(program);
  return result;
}

NATIVE(jlong, runForWord, jlongArray program, jint length, jobjectArray objects) {
  return (jlong)interpret(env, program, length, objects);
}

NATIVE(jlong, runApart, jlongArray program, jint length, jobjectArray objects) {
  return (jlong)interpret(env, program, length, objects);
}

NATIVE(jobject, runForObject, jlongArray program, jint length, jobjectArray objects) {
  return interpret(env, program, length, objects);
}

NATIVE(jobject, runForNumber, jlongArray program, jint length, jobjectArray objects) {
  return interpret(env, program, length, objects);
}

NATIVE(jlong, read, jint index) { return (jlong)registers[index]; }

NATIVE(void, forget) { memset(registers, 0, sizeof(registers)); }

NATIVE(jstring, operations) {
#define X(name, statement) #name " "
  return (*env)->NewStringUTF(env, OPERATIONS);
#undef X
}
