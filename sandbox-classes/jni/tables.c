// The JNIEnv and the JavaVM that a sandbox sees. Each function hands its arguments to the host, which trusts none of
// them: a sandbox gains nothing by changing this code. One JNIEnv serves all threads.
#include <jni.h>
#include <stdarg.h>
#include <stddef.h>

#include "libcheri-jni/abi/method_id.h"
#include "libcheri-jni/abi/operations.h"
#include "libcheri-jni/abi/primitive_types.h"

typedef unsigned long word;

word __cheri_jni_host_call(word operation, word first, word second, word third, word fourth, word fifth);

// JNINativeInterface_ as the newest JDK has it, whichever jni.h this is built with.
struct functions {
  struct JNINativeInterface_ declared;
#ifndef JNI_VERSION_21
  jboolean (*IsVirtualThread)(JNIEnv*, jobject);
#endif
#ifndef JNI_VERSION_24
  jlong (*GetStringUTFLengthAsLong)(JNIEnv*, jstring);
#endif
};
#ifdef JNI_VERSION_21
#define IS_VIRTUAL_THREAD declared.IsVirtualThread
#else
#define IS_VIRTUAL_THREAD IsVirtualThread
#endif
#ifdef JNI_VERSION_24
#define GET_STRING_UTF_LENGTH_AS_LONG declared.GetStringUTFLengthAsLong
#else
#define GET_STRING_UTF_LENGTH_AS_LONG GetStringUTFLengthAsLong
#endif

static const struct functions environment_functions;
static const struct JNIInvokeInterface_ machine_functions;

JNIEXPORT const JNIEnv cheri_jni_environment = &environment_functions.declared;
JNIEXPORT const JavaVM cheri_jni_virtual_machine = &machine_functions;

#define OPERATION_AT(member) (CHERI_JNI_ENV_FUNCTION + offsetof(struct functions, member) / sizeof(void*))
#define OPERATION(name) OPERATION_AT(declared.name)
#define MACHINE_OPERATION(name) (CHERI_JNI_VM_FUNCTION + offsetof(struct JNIInvokeInterface_, name) / sizeof(void*))

#define HOST_(operation, a, b, c, d, ...) \
  __cheri_jni_host_call(operation, (word)(a), (word)(b), (word)(c), (word)(d), 0)
#define HOST(...) HOST_(__VA_ARGS__, 0, 0, 0, 0, 0)

// Conversions between words and values. `member` is the type's name in jvalue.
#define VALUE(member, bits) ((jvalue){.j = (jlong)(bits)}.member)
#define BITS(member, value) \
  ({                        \
    jvalue both = {.j = 0}; \
    both.member = (value);  \
    (word) both.j;          \
  })

// Out of line, because 62 functions use it and every sandbox class compiles them all.
__attribute__((noinline)) static word call_with_values(word operation, jobject target, jclass declaring,
                                                       jmethodID method, const jvalue* values) {
  const int nonvirtual =
      operation >= OPERATION(CallNonvirtualObjectMethodA) && operation <= OPERATION(CallNonvirtualVoidMethodA);
  return nonvirtual ? HOST(operation, target, declaring, method, values) : HOST(operation, target, method, values);
}

__attribute__((noinline)) static word call_by_shape(word operation, jobject target, jclass declaring, jmethodID method,
                                                    va_list list) {
  char shape[256];
  jvalue values[256];
  const word count = HOST(CHERI_JNI_METHOD_SHAPE, method, shape);
  for (word i = 0; i < count; ++i) {
    if (shape[i] == 'F') {
      values[i].f = (jfloat)va_arg(list, jdouble);
    } else if (shape[i] == 'D') {
      values[i].d = va_arg(list, jdouble);
    } else {
      values[i].j = va_arg(list, jlong);
    }
  }
  return call_with_values(operation, target, declaring, method, values);
}

// On x86-64 every integer and pointer takes one word of a va_list, and the host ignores the bits beyond its type.
__attribute__((noinline)) static word call_with_list(word operation, jobject target, jclass declaring, jmethodID method,
                                                     va_list list) {
  if (((word)method & CHERI_JNI_HINT_MASK) != CHERI_JNI_HINT_PRESENT) {
    return call_by_shape(operation, target, declaring, method, list);
  }
  jvalue values[CHERI_JNI_MAXIMUM_HINTED];
  const word count = ((word)method >> CHERI_JNI_HINT_SHIFT) & CHERI_JNI_MAXIMUM_HINTED;
#pragma clang loop unroll(disable) vectorize(disable)
  for (word i = 0; i < count; ++i) {
    values[i].j = va_arg(list, jlong);
  }
  return call_with_values(operation, target, declaring, method, values);
}

// Each list below is expanded twice: to define its functions, and to enter them in the table.

// F0 to F4: (result, name, parameter types), for functions whose arguments cross as they are.
#define PLAIN_FUNCTIONS                                              \
  F0(jint, GetVersion)                                               \
  F4(jclass, DefineClass, const char*, jobject, const jbyte*, jsize) \
  F1(jclass, FindClass, const char*)                                 \
  F1(jmethodID, FromReflectedMethod, jobject)                        \
  F1(jfieldID, FromReflectedField, jobject)                          \
  F3(jobject, ToReflectedMethod, jclass, jmethodID, jboolean)        \
  F1(jclass, GetSuperclass, jclass)                                  \
  F2(jboolean, IsAssignableFrom, jclass, jclass)                     \
  F3(jobject, ToReflectedField, jclass, jfieldID, jboolean)          \
  F1(jint, Throw, jthrowable)                                        \
  F2(jint, ThrowNew, jclass, const char*)                            \
  F0(jthrowable, ExceptionOccurred)                                  \
  F0(void, ExceptionDescribe)                                        \
  F0(void, ExceptionClear)                                           \
  F1(void, FatalError, const char*)                                  \
  F1(jint, PushLocalFrame, jint)                                     \
  F1(jobject, PopLocalFrame, jobject)                                \
  F1(jobject, NewGlobalRef, jobject)                                 \
  F1(void, DeleteGlobalRef, jobject)                                 \
  F1(void, DeleteLocalRef, jobject)                                  \
  F2(jboolean, IsSameObject, jobject, jobject)                       \
  F1(jobject, NewLocalRef, jobject)                                  \
  F1(jint, EnsureLocalCapacity, jint)                                \
  F1(jobject, AllocObject, jclass)                                   \
  F1(jclass, GetObjectClass, jobject)                                \
  F2(jboolean, IsInstanceOf, jobject, jclass)                        \
  F3(jmethodID, GetMethodID, jclass, const char*, const char*)       \
  F3(jfieldID, GetFieldID, jclass, const char*, const char*)         \
  F3(jmethodID, GetStaticMethodID, jclass, const char*, const char*) \
  F3(jfieldID, GetStaticFieldID, jclass, const char*, const char*)   \
  F2(jstring, NewString, const jchar*, jsize)                        \
  F1(jsize, GetStringLength, jstring)                                \
  F2(const jchar*, GetStringChars, jstring, jboolean*)               \
  F2(void, ReleaseStringChars, jstring, const jchar*)                \
  F1(jstring, NewStringUTF, const char*)                             \
  F1(jsize, GetStringUTFLength, jstring)                             \
  F2(const char*, GetStringUTFChars, jstring, jboolean*)             \
  F2(void, ReleaseStringUTFChars, jstring, const char*)              \
  F1(jsize, GetArrayLength, jarray)                                  \
  F3(jobjectArray, NewObjectArray, jsize, jclass, jobject)           \
  F2(jobject, GetObjectArrayElement, jobjectArray, jsize)            \
  F3(void, SetObjectArrayElement, jobjectArray, jsize, jobject)      \
  F3(jint, RegisterNatives, jclass, const JNINativeMethod*, jint)    \
  F1(jint, UnregisterNatives, jclass)                                \
  F1(jint, MonitorEnter, jobject)                                    \
  F1(jint, MonitorExit, jobject)                                     \
  F4(void, GetStringRegion, jstring, jsize, jsize, jchar*)           \
  F4(void, GetStringUTFRegion, jstring, jsize, jsize, char*)         \
  F2(void*, GetPrimitiveArrayCritical, jarray, jboolean*)            \
  F3(void, ReleasePrimitiveArrayCritical, jarray, void*, jint)       \
  F2(const jchar*, GetStringCritical, jstring, jboolean*)            \
  F2(void, ReleaseStringCritical, jstring, const jchar*)             \
  F1(jweak, NewWeakGlobalRef, jobject)                               \
  F1(void, DeleteWeakGlobalRef, jweak)                               \
  F0(jboolean, ExceptionCheck)                                       \
  F2(jobject, NewDirectByteBuffer, void*, jlong)                     \
  F1(void*, GetDirectBufferAddress, jobject)                         \
  F1(jlong, GetDirectBufferCapacity, jobject)                        \
  F1(jobjectRefType, GetObjectRefType, jobject)                      \
  F1(jobject, GetModule, jclass)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define ARRAY_FUNCTIONS(Type, type, member)                          \
  F1(type##Array, New##Type##Array, jsize)                           \
  F2(type*, Get##Type##ArrayElements, type##Array, jboolean*)        \
  F3(void, Release##Type##ArrayElements, type##Array, type*, jint)   \
  F4(void, Get##Type##ArrayRegion, type##Array, jsize, jsize, type*) \
  F4(void, Set##Type##ArrayRegion, type##Array, jsize, jsize, const type*)

#define CALL_FUNCTIONS(Type, type, member)     \
  CALL(type, member, Call##Type##Method)       \
  CALL(type, member, CallStatic##Type##Method) \
  NONVIRTUAL_CALL(type, member, CallNonvirtual##Type##Method)

#define MEMBER_FUNCTIONS(Type, type, member) \
  CALL_FUNCTIONS(Type, type, member)         \
  GET(type, member, Get##Type##Field)        \
  GET(type, member, GetStatic##Type##Field)  \
  SET(type, member, Set##Type##Field)        \
  SET(type, member, SetStatic##Type##Field)

#define ALL_FUNCTIONS                        \
  PLAIN_FUNCTIONS                            \
  CHERI_JNI_EACH_PRIMITIVE(ARRAY_FUNCTIONS)  \
  CHERI_JNI_EACH_PRIMITIVE(MEMBER_FUNCTIONS) \
  MEMBER_FUNCTIONS(Object, jobject, l)       \
  CALL_FUNCTIONS(Void, void, j)              \
  CALL(jobject, l, NewObject)

#define FORWARD(result, name, parameters, ...) \
  static result name parameters { return (result)HOST(OPERATION(name), __VA_ARGS__); }
#define F0(result, name) FORWARD(result, name, (JNIEnv * env), 0)
#define F1(result, name, A) FORWARD(result, name, (JNIEnv * env, A a), a)
#define F2(result, name, A, B) FORWARD(result, name, (JNIEnv * env, A a, B b), a, b)
#define F3(result, name, A, B, C) FORWARD(result, name, (JNIEnv * env, A a, B b, C c), a, b, c)
#define F4(result, name, A, B, C, D) FORWARD(result, name, (JNIEnv * env, A a, B b, C c, D d), a, b, c, d)
#define GET(type, member, name)                                   \
  static type name(JNIEnv* env, jobject target, jfieldID field) { \
    return VALUE(member, HOST(OPERATION(name), target, field));   \
  }
#define SET(type, member, name)                                               \
  static void name(JNIEnv* env, jobject target, jfieldID field, type value) { \
    HOST(OPERATION(name), target, field, BITS(member, value));                \
  }
#define THREE_FORMS(type, member, name, declaring, ...)                                                  \
  static type name(__VA_ARGS__, jmethodID method, ...) {                                                 \
    va_list list;                                                                                        \
    va_start(list, method);                                                                              \
    const word result = call_with_list(OPERATION(name##A), target, declaring, method, list);             \
    va_end(list);                                                                                        \
    return (type)VALUE(member, result);                                                                  \
  }                                                                                                      \
  static type name##V(__VA_ARGS__, jmethodID method, va_list list) {                                     \
    return (type)VALUE(member, call_with_list(OPERATION(name##A), target, declaring, method, list));     \
  }                                                                                                      \
  static type name##A(__VA_ARGS__, jmethodID method, const jvalue* values) {                             \
    return (type)VALUE(member, call_with_values(OPERATION(name##A), target, declaring, method, values)); \
  }
#define CALL(type, member, name) THREE_FORMS(type, member, name, NULL, JNIEnv* env, jobject target)
#define NONVIRTUAL_CALL(type, member, name) \
  THREE_FORMS(type, member, name, declaring, JNIEnv* env, jobject target, jclass declaring)
// NOLINTEND(bugprone-macro-parentheses)

ALL_FUNCTIONS

static jboolean IsVirtualThread(JNIEnv* env, jobject thread) {
  return (jboolean)HOST(OPERATION_AT(IS_VIRTUAL_THREAD), thread);
}

static jlong GetStringUTFLengthAsLong(JNIEnv* env, jstring string) {
  return (jlong)HOST(OPERATION_AT(GET_STRING_UTF_LENGTH_AS_LONG), string);
}

// The host knows nothing that these need but whether the thread is attached.
static jint GetJavaVM(JNIEnv* env, JavaVM** machine) {
  *machine = (JavaVM*)&cheri_jni_virtual_machine;
  return JNI_OK;
}

static jint give_environment(word operation, void** environment, word argument) {
  const jint status = (jint)HOST(operation, environment, argument);
  *environment = status == JNI_OK ? (void*)&cheri_jni_environment : NULL;
  return status;
}

static jint DestroyJavaVM(JavaVM* machine) { return (jint)HOST(MACHINE_OPERATION(DestroyJavaVM), 0); }

static jint AttachCurrentThread(JavaVM* machine, void** environment, void* arguments) {
  return give_environment(MACHINE_OPERATION(AttachCurrentThread), environment, (word)arguments);
}

static jint DetachCurrentThread(JavaVM* machine) { return (jint)HOST(MACHINE_OPERATION(DetachCurrentThread), 0); }

static jint GetEnv(JavaVM* machine, void** environment, jint version) {
  return give_environment(MACHINE_OPERATION(GetEnv), environment, (word)version);
}

static jint AttachCurrentThreadAsDaemon(JavaVM* machine, void** environment, void* arguments) {
  return give_environment(MACHINE_OPERATION(AttachCurrentThreadAsDaemon), environment, (word)arguments);
}

#undef FORWARD
#undef GET
#undef SET
#undef THREE_FORMS
#define ENTRY(name) .declared.name = (name),
#define FORWARD(result, name, ...) ENTRY(name)
#define GET(type, member, name) ENTRY(name)
#define SET(type, member, name) ENTRY(name)
#define THREE_FORMS(type, member, name, ...) ENTRY(name) ENTRY(name##V) ENTRY(name##A)

static const struct functions environment_functions = {.IS_VIRTUAL_THREAD = IsVirtualThread,
                                                       .GET_STRING_UTF_LENGTH_AS_LONG = GetStringUTFLengthAsLong,
                                                       .declared.GetJavaVM = GetJavaVM,
                                                       ALL_FUNCTIONS};

static const struct JNIInvokeInterface_ machine_functions = {
    .DestroyJavaVM = DestroyJavaVM,
    .AttachCurrentThread = AttachCurrentThread,
    .DetachCurrentThread = DetachCurrentThread,
    .GetEnv = GetEnv,
    .AttachCurrentThreadAsDaemon = AttachCurrentThreadAsDaemon,
};
