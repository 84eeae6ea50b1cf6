#include "jvm/jdk/loader_references.h"

#include <memory>

#include "jvm/jdk/classes.h"

namespace cheri_jni::jdk {
namespace {

using LoaderTest = std::function<bool(jobject)>;

template <typename T>
T unless_thrown(JNIEnv* env, T result) {
  check_exception(env);
  return result;
}

jfieldID field_of(JNIEnv* env, jobject object, const char* name, const char* descriptor) {
  const LocalReference type(env, env->GetObjectClass(object));
  return unless_thrown(env, env->GetFieldID(type.as_class(), name, descriptor));
}

// A subclass may have a field of the same name, so the class that declares it is named.
jobject read_field(JNIEnv* env, jobject object, const char* declaring, const char* name, const char* descriptor) {
  const LocalReference type(env, unless_thrown(env, env->FindClass(declaring)));
  return env->GetObjectField(object, unless_thrown(env, env->GetFieldID(type.as_class(), name, descriptor)));
}

jobject read_static(JNIEnv* env, jclass type, const char* name, const char* descriptor) {
  return env->GetStaticObjectField(type, unless_thrown(env, env->GetStaticFieldID(type, name, descriptor)));
}

jmethodID method_of(JNIEnv* env, jobject object, const char* name, const char* descriptor) {
  const LocalReference type(env, env->GetObjectClass(object));
  return unless_thrown(env, env->GetMethodID(type.as_class(), name, descriptor));
}

jobject call_getter(JNIEnv* env, jobject object, const char* name, const char* descriptor) {
  return unless_thrown(env, env->CallObjectMethod(object, method_of(env, object, name, descriptor)));
}

template <typename Action>
void for_each_element(JNIEnv* env, jobject array, const Action& action) {
  for (jsize index = env->GetArrayLength(static_cast<jobjectArray>(array)); index-- > 0;) {
    const LocalFrame frame(env);
    if (jobject element = env->GetObjectArrayElement(static_cast<jobjectArray>(array), index)) {
      action(element);
    }
  }
}

bool belongs(JNIEnv* env, jobject object, const LoaderTest& is_ending) {
  return object != nullptr && is_ending(loader_of(env, env->GetObjectClass(object)).get());
}

// The value of a ThreadLocal that a loader's own class holds keeps that class, and so the key, alive. The owning thread
// takes an entry without a key for one that has been collected.
void release_thread_locals(JNIEnv* env, jobject map, const LoaderTest& is_ending) {
  constexpr const char* kSupplied = "java/lang/ThreadLocal$SuppliedThreadLocal";
  jclass supplied = unless_thrown(env, env->FindClass(kSupplied));
  jobject table =
      env->GetObjectField(map, field_of(env, map, "table", "[Ljava/lang/ThreadLocal$ThreadLocalMap$Entry;"));
  for_each_element(env, table, [&](jobject entry) {
    jfieldID value = field_of(env, entry, "value", "Ljava/lang/Object;");
    jobject key = call_getter(env, entry, "get", "()Ljava/lang/Object;");
    if (key != nullptr && env->IsInstanceOf(key, supplied)) {
      key = read_field(env, key, kSupplied, "supplier", "Ljava/util/function/Supplier;");
    }
    if (belongs(env, key, is_ending) || belongs(env, env->GetObjectField(entry, value), is_ending)) {
      env->CallVoidMethod(entry, method_of(env, entry, "clear", "()V"));
      check_exception(env);
      env->SetObjectField(entry, value, nullptr);
    }
  });
}

void release_from_threads(JNIEnv* env, const LoaderTest& is_ending) {
  JvmtiArray<jthread> threads;
  check_jvmti(jvm.jvmti->GetAllThreads(&threads.count, &threads.data));
  for (jthread thread : threads.items()) {
    const LocalFrame frame(env);
    for (const char* name : {"threadLocals", "inheritableThreadLocals"}) {
      if (jobject map = read_field(env, thread, "java/lang/Thread", name, "Ljava/lang/ThreadLocal$ThreadLocalMap;")) {
        release_thread_locals(env, map, is_ending);
      }
    }
    env->DeleteLocalRef(thread);
  }
}

// DriverManager's own methods serve only a caller that can load the driver's class.
void release_drivers(JNIEnv* env, const LoaderTest& is_ending) {
  jmethodID find = method_of(env, classes.platform_loader, "findLoadedClass", "(Ljava/lang/String;)Ljava/lang/Class;");
  jobject name = unless_thrown(env, env->NewStringUTF("java.sql.DriverManager"));
  if (jobject manager = unless_thrown(env, env->CallObjectMethod(classes.platform_loader, find, name))) {
    jobject drivers = read_static(env, static_cast<jclass>(manager), "registeredDrivers",
                                  "Ljava/util/concurrent/CopyOnWriteArrayList;");
    for_each_element(env, call_getter(env, drivers, "toArray", "()[Ljava/lang/Object;"), [&](jobject entry) {
      if (belongs(env, env->GetObjectField(entry, field_of(env, entry, "driver", "Ljava/sql/Driver;")), is_ending)) {
        env->CallBooleanMethod(drivers, method_of(env, drivers, "remove", "(Ljava/lang/Object;)Z"), entry);
        check_exception(env);
      }
    });
  }
}

void release_shutdown_hooks(JNIEnv* env, const LoaderTest& is_ending) {
  jclass owner = unless_thrown(env, env->FindClass("java/lang/ApplicationShutdownHooks"));
  env->MonitorEnter(owner);
  const auto exit_monitor = [env](jclass locked) { env->MonitorExit(locked); };
  const std::unique_ptr<_jclass, decltype(exit_monitor)> lock(owner, exit_monitor);
  // There are none once they have been started.
  if (jobject hooks = read_static(env, owner, "hooks", "Ljava/util/IdentityHashMap;")) {
    jobject threads = call_getter(env, hooks, "keySet", "()Ljava/util/Set;");
    for_each_element(env, call_getter(env, threads, "toArray", "()[Ljava/lang/Object;"), [&](jobject hook) {
      if (belongs(env, hook, is_ending) ||
          is_ending(read_field(env, hook, "java/lang/Thread", "contextClassLoader", "Ljava/lang/ClassLoader;"))) {
        env->CallBooleanMethod(threads, method_of(env, threads, "remove", "(Ljava/lang/Object;)Z"), hook);
        check_exception(env);
      }
    });
  }
}

}  // namespace

LocalReference parent_of(JNIEnv* env, jobject loader) {
  // FindClass might ask the class loader of whichever native method is running.
  static jfieldID const kParent = [&] {
    const LocalFrame frame(env);
    jclass type = env->GetObjectClass(loader);
    while (env->GetSuperclass(env->GetSuperclass(type)) != nullptr) {
      type = env->GetSuperclass(type);
    }
    return env->GetFieldID(type, "parent", "Ljava/lang/ClassLoader;");
  }();
  return {env, env->GetObjectField(loader, kParent)};
}

void release_loaders(JNIEnv* env, const LoaderTest& is_ending) {
  const LocalFrame frame(env);
  release_from_threads(env, is_ending);
  release_drivers(env, is_ending);
  release_shutdown_hooks(env, is_ending);
}

void wrap_loaded_library_names(JNIEnv* env, const std::function<jobject(jobject)>& wrap) {
  const LocalFrame frame(env);
  jclass libraries = unless_thrown(env, env->FindClass("jdk/internal/loader/NativeLibraries"));
  jfieldID field = unless_thrown(env, env->GetStaticFieldID(libraries, "loadedLibraryNames", "Ljava/util/Set;"));
  jobject names = env->GetStaticObjectField(libraries, field);
  jobject wrapper = unless_thrown(env, wrap(names));
  env->MonitorEnter(names);  // JDK 17 holds this throughout a load.
  env->SetStaticObjectField(libraries, field, wrapper);
  env->MonitorExit(names);
}

}  // namespace cheri_jni::jdk
