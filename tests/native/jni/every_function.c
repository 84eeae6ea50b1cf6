// Calls every JNI function as it is meant to be called, and writes down each name and each result.
#include <stdarg.h>
#include <string.h>

#define CLASS jni_EveryFunction
#include "tests/native/native_method.h"

#define FIXTURE "org/cherijni/tests/jni/Fixture"

static char transcript[1 << 15];
static size_t transcript_length;

__attribute__((noinline)) static void say(const char* words) {
  const size_t length = strlen(words);
  memcpy(transcript + transcript_length, words, length + 1);
  transcript_length += length;
}

__attribute__((noinline)) static void show(jlong number) {
  char digits[] = " ________________";
  for (int i = 0; i < 16; ++i) {
    digits[16 - i] = "0123456789abcdef"[(number >> (4 * i)) & 15];
  }
  say(digits);
}

#define JNI(name, ...) (say("\n" #name), (*env)->name(env __VA_OPT__(, ) __VA_ARGS__))
#define VM(name, ...) (say("\n" #name), (*machine)->name(machine, ##__VA_ARGS__))
#define SHOW_PRIMITIVE(value) show((jlong)((value) * (jdouble)4))
#define SHOW_OBJECT(value) show_object(env, value)
#define SHOW_NOTHING(value) ((value), show((*env)->GetStaticIntField(env, type, last)))

__attribute__((noinline)) static void show_object(JNIEnv* env, jobject object) {
  if (object == NULL) {
    say(" null");
    return;
  }
  jclass type = (*env)->FindClass(env, "java/lang/Object");
  jstring string =
      (*env)->CallObjectMethod(env, object, (*env)->GetMethodID(env, type, "toString", "()Ljava/lang/String;"));
  const char* bytes = (*env)->ExceptionCheck(env) ? NULL : (*env)->GetStringUTFChars(env, string, NULL);
  say(" ");
  say(bytes);
  (*env)->ReleaseStringUTFChars(env, string, bytes);
}

// Says which exception is pending, and clears it.
static void show_thrown(JNIEnv* env) {
  jthrowable thrown = (*env)->ExceptionOccurred(env);
  (*env)->ExceptionClear(env);
  show_object(env, thrown == NULL ? NULL : (*env)->GetObjectClass(env, thrown));
}

#define CALLS(Type, member, name, signature, value, SHOW)                                              \
  static void call_with_list_##Type(JNIEnv* env, int form, jobject object, jclass type, jfieldID last, \
                                    jmethodID method, ...) {                                           \
    va_list list;                                                                                      \
    va_start(list, method);                                                                            \
    SHOW(form == 0   ? JNI(Call##Type##MethodV, object, method, list)                                  \
         : form == 1 ? JNI(CallNonvirtual##Type##MethodV, object, type, method, list)                  \
                     : JNI(CallStatic##Type##MethodV, type, method, list));                            \
    va_end(list);                                                                                      \
  }                                                                                                    \
  static void call_##Type(JNIEnv* env, jobject object, jclass type) {                                  \
    jfieldID last = JNI(GetStaticFieldID, type, "iStatic", "I");                                       \
    jmethodID method = JNI(GetMethodID, type, name, signature);                                        \
    jmethodID function = JNI(GetStaticMethodID, type, name "Static", signature);                       \
    const jvalue argument = {.member = (value)};                                                       \
    SHOW(JNI(Call##Type##Method, object, method, value));                                              \
    SHOW(JNI(Call##Type##MethodA, object, method, &argument));                                         \
    SHOW(JNI(CallNonvirtual##Type##Method, object, type, method, value));                              \
    SHOW(JNI(CallNonvirtual##Type##MethodA, object, type, method, &argument));                         \
    SHOW(JNI(CallStatic##Type##Method, type, function, value));                                        \
    SHOW(JNI(CallStatic##Type##MethodA, type, function, &argument));                                   \
    for (int form = 0; form < 3; ++form) {                                                             \
      call_with_list_##Type(env, form, object, type, last, form == 2 ? function : method, value);      \
    }                                                                                                  \
  }

#define FIELDS(Type, member, signature, value, SHOW)                    \
  static void access_##Type(JNIEnv* env, jobject object, jclass type) { \
    jfieldID field = JNI(GetFieldID, type, #member "Field", signature); \
    JNI(Set##Type##Field, object, field, value);                        \
    SHOW(JNI(Get##Type##Field, object, field));                         \
    field = JNI(GetStaticFieldID, type, #member "Static", signature);   \
    JNI(SetStatic##Type##Field, type, field, value);                    \
    SHOW(JNI(GetStatic##Type##Field, type, field));                     \
  }

#define PRIMITIVE(Type, c_type, member, letter, value)                        \
  CALLS(Type, member, "method", "(" letter ")" letter, value, SHOW_PRIMITIVE) \
  FIELDS(Type, member, letter, value, SHOW_PRIMITIVE)                         \
  static void use_##Type(JNIEnv* env, jobject object, jclass type) {          \
    call_##Type(env, object, type);                                           \
    access_##Type(env, object, type);                                         \
    c_type values[3] = {value};                                               \
    c_type##Array array = JNI(New##Type##Array, 3);                           \
    JNI(Set##Type##ArrayRegion, array, 1, 1, values);                         \
    c_type(*elements) = JNI(Get##Type##ArrayElements, array, NULL);           \
    elements[2] = elements[1];                                                \
    JNI(Release##Type##ArrayElements, array, elements, 0);                    \
    JNI(Get##Type##ArrayRegion, array, 0, 3, values);                         \
    SHOW_PRIMITIVE(values[0]);                                                \
    SHOW_PRIMITIVE(values[2]);                                                \
    JNI(Get##Type##ArrayRegion, array, 2, 2, values);                         \
    show_thrown(env);                                                         \
  }

PRIMITIVE(Boolean, jboolean, z, "Z", JNI_TRUE)
PRIMITIVE(Byte, jbyte, b, "B", -100)
PRIMITIVE(Char, jchar, c, "C", 0xFFF0)
PRIMITIVE(Short, jshort, s, "S", -30000)
PRIMITIVE(Int, jint, i, "I", -2000000000)
PRIMITIVE(Long, jlong, j, "J", -0x123456789AB)
PRIMITIVE(Float, jfloat, f, "F", -1.25F)
PRIMITIVE(Double, jdouble, d, "D", 1e12 + 0.25)
CALLS(Object, l, "method", "(Ljava/lang/Object;)Ljava/lang/Object;", type, SHOW_OBJECT)
CALLS(Void, i, "store", "(I)V", 5, SHOW_NOTHING)
FIELDS(Object, l, "Ljava/lang/CharSequence;", (*env)->NewStringUTF(env, "stored"), SHOW_OBJECT)

static jobject construct_with_list(JNIEnv* env, jclass type, jmethodID constructor, ...) {
  va_list list;
  va_start(list, constructor);
  jobject made = JNI(NewObjectV, type, constructor, list);
  va_end(list);
  return made;
}

static void use_objects(JNIEnv* env, jobject object, jclass type) {
  jmethodID constructor = JNI(GetMethodID, type, "<init>", "(IF)V");
  const jvalue arguments[] = {{.i = 3}, {.f = 0.5F}};
  SHOW_OBJECT(JNI(NewObject, type, constructor, 1, 1.5F));
  SHOW_OBJECT(construct_with_list(env, type, constructor, 2, 2.5F));
  SHOW_OBJECT(JNI(NewObjectA, type, constructor, arguments));
  jobject blank = JNI(AllocObject, type);
  SHOW_OBJECT(blank);
  JNI(CallNonvirtualVoidMethod, blank, type, constructor, 4, 4.5F);
  SHOW_OBJECT(blank);
  show(JNI(MonitorEnter, object));
  show(JNI(MonitorExit, object));

  jobjectArray array = JNI(NewObjectArray, 2, type, blank);
  JNI(SetObjectArrayElement, array, 0, NULL);
  show(JNI(GetArrayLength, array));
  SHOW_OBJECT(JNI(GetObjectArrayElement, array, 0));
  SHOW_OBJECT(JNI(GetObjectArrayElement, array, 1));
  JNI(GetObjectArrayElement, array, 2);
  show_thrown(env);
  JNI(SetObjectArrayElement, array, 0, type);
  show_thrown(env);
}

static jint replacement(JNIEnv* env, jclass type) { return 2; }

NATIVE(jint, rebound) { return 1; }

static void use_classes(JNIEnv* env, jobject object, jclass type, jclass own, jobject loader, jbyteArray class_file) {
  jclass subclass = JNI(GetObjectClass, object);
  SHOW_OBJECT(JNI(GetSuperclass, subclass));
  show(JNI(IsAssignableFrom, subclass, type));
  show(JNI(IsAssignableFrom, type, subclass));
  show(JNI(IsInstanceOf, object, type));
  show(JNI(IsInstanceOf, NULL, type));
  SHOW_OBJECT(JNI(GetModule, JNI(FindClass, "[[Ljava/lang/String;")));
  SHOW_OBJECT(JNI(FindClass, "[I"));
  JNI(FindClass, "no/such/Class");
  show_thrown(env);
  JNI(FindClass, "java.lang.String");
  show_thrown(env);
  JNI(GetMethodID, type, "methodStatic", "(I)I");
  show_thrown(env);
  JNI(GetFieldID, type, "iField", "J");
  show_thrown(env);

  jmethodID method = JNI(GetMethodID, type, "method", "(I)I");
  jobject reflected = JNI(ToReflectedMethod, type, method, JNI_FALSE);
  SHOW_OBJECT(reflected);
  show(JNI(FromReflectedMethod, reflected) == method);
  method = JNI(GetMethodID, type, "<init>", "(IF)V");
  show(JNI(FromReflectedMethod, JNI(ToReflectedMethod, type, method, JNI_FALSE)) == method);
  jfieldID field = JNI(GetStaticFieldID, type, "lStatic", "Ljava/lang/CharSequence;");
  reflected = JNI(ToReflectedField, type, field, JNI_TRUE);
  SHOW_OBJECT(reflected);
  SHOW_OBJECT(JNI(GetStaticObjectField, type, JNI(FromReflectedField, reflected)));

  const jsize length = JNI(GetArrayLength, class_file);
  jbyte* bytes = JNI(GetByteArrayElements, class_file, NULL);
  SHOW_OBJECT(JNI(DefineClass, FIXTURE, loader, bytes, length));
  JNI(ReleaseByteArrayElements, class_file, bytes, JNI_ABORT);

  const JNINativeMethod binding = {"rebound", "()I", (void*)replacement};
  jmethodID rebound = JNI(GetStaticMethodID, own, "rebound", "()I");
  show(JNI(RegisterNatives, own, &binding, 1));
  show(JNI(CallStaticIntMethod, own, rebound));
  show(JNI(UnregisterNatives, own));
  show(JNI(CallStaticIntMethod, own, rebound));
}

static void use_references(JNIEnv* env, jobject object) {
  show(JNI(EnsureLocalCapacity, 100));
  show(JNI(PushLocalFrame, 4));
  jobject local = JNI(PopLocalFrame, JNI(NewLocalRef, object));
  jobject global = JNI(NewGlobalRef, local);
  jweak weak = JNI(NewWeakGlobalRef, global);
  show(JNI(IsSameObject, local, weak));
  show(JNI(IsSameObject, NULL, weak));
  show(JNI(GetObjectRefType, local));
  show(JNI(GetObjectRefType, global));
  show(JNI(GetObjectRefType, weak));
  show(JNI(GetObjectRefType, NULL));
  JNI(DeleteLocalRef, local);
  JNI(DeleteGlobalRef, global);
  JNI(DeleteWeakGlobalRef, weak);
  SHOW_OBJECT(JNI(NewGlobalRef, NULL));
}

static void use_exceptions(JNIEnv* env) {
  show(JNI(ThrowNew, JNI(FindClass, "java/io/IOException"), "thrown from C"));
  show(JNI(ExceptionCheck));
  jthrowable thrown = JNI(ExceptionOccurred);
  JNI(ExceptionClear);
  SHOW_OBJECT(thrown);
  show(JNI(Throw, thrown));
  JNI(ExceptionDescribe);
  show(JNI(ExceptionCheck));
}

static void use_strings(JNIEnv* env) {
  const jchar characters[] = {'a', 0, 0xE9, 0x20AC, 0xD83D, 0xDE00, 0xDC00};
  jstring string = JNI(NewString, characters, 7);
  show(JNI(GetStringLength, string));
  show(JNI(GetStringUTFLength, string));
  if (JNI(GetVersion) >= JNI_VERSION_24) {
    show(JNI(GetStringUTFLengthAsLong, string));
  }
  const char* bytes = JNI(GetStringUTFChars, string, NULL);
  SHOW_OBJECT(JNI(NewStringUTF, bytes));
  JNI(ReleaseStringUTFChars, string, bytes);
  const jchar* chars = JNI(GetStringChars, string, NULL);
  show(chars[6]);
  JNI(ReleaseStringChars, string, chars);
  chars = JNI(GetStringCritical, string, NULL);
  show(chars[3]);
  JNI(ReleaseStringCritical, string, chars);
  jchar region[2];
  JNI(GetStringRegion, string, 2, 2, region);
  show(region[1]);
  char encoded[] = "xxxxxxxxx";
  JNI(GetStringUTFRegion, string, 1, 3, encoded);
  say(encoded);
  JNI(GetStringRegion, string, 6, 2, region);
  show_thrown(env);
  JNI(GetStringUTFRegion, string, -1, 2, encoded);
  show_thrown(env);
}

static void use_memory(JNIEnv* env, jobject direct) {
  static char memory[16];
  jintArray array = JNI(NewIntArray, 2);
  jint* elements = JNI(GetPrimitiveArrayCritical, array, NULL);
  elements[1] = 77;
  JNI(ReleasePrimitiveArrayCritical, array, elements, 0);
  jint element = 0;
  JNI(GetIntArrayRegion, array, 1, 1, &element);
  show(element);

  jobject buffer = JNI(NewDirectByteBuffer, memory + 1, 15);
  SHOW_OBJECT(buffer);
  show(JNI(GetDirectBufferAddress, buffer) == memory + 1);
  show(JNI(GetDirectBufferCapacity, direct));
  show(((jint*)JNI(GetDirectBufferAddress, direct))[1]);
  show(JNI(GetDirectBufferCapacity, array));
  show(JNI(GetDirectBufferAddress, array) == NULL);
}

static void use_machine(JNIEnv* env, jobject object) {
  JavaVM* machine = NULL;
  void* found = NULL;
  show(JNI(GetJavaVM, &machine));
  show(VM(GetEnv, &found, JNI_VERSION_1_8));
  show(found == env);
  show(VM(GetEnv, &found, 0x7FFF0000));
  show(VM(AttachCurrentThread, &found, NULL));
  show(found == env);
  show(VM(AttachCurrentThreadAsDaemon, &found, NULL));
  show(VM(DetachCurrentThread));
  show(JNI(GetVersion));
  if (JNI(GetVersion) >= JNI_VERSION_21) {
    show(JNI(IsVirtualThread, object));
  }
}

NATIVE(jstring, transcribe, jobject object, jobject direct, jobject loader, jbyteArray class_file) {
  jclass type = JNI(FindClass, FIXTURE);
  void (*const steps[])(JNIEnv*, jobject, jclass) = {use_Boolean, use_Byte,      use_Char,  use_Short,
                                                     use_Int,     use_Long,      use_Float, use_Double,
                                                     call_Object, access_Object, call_Void, use_objects};
  for (size_t i = 0; i < sizeof(steps) / sizeof(steps[0]); ++i) {
    steps[i](env, object, type);
  }
  use_classes(env, object, type, self, loader, class_file);
  use_references(env, object);
  use_exceptions(env);
  use_strings(env);
  use_memory(env, direct);
  use_machine(env, object);
  return (*env)->NewStringUTF(env, transcript);
}

NATIVE(void, end) { (*env)->FatalError(env, "the end"); }

NATIVE(jlong, methodId) { return (jlong)(*env)->GetMethodID(env, (*env)->FindClass(env, FIXTURE), "method", "(I)I"); }
