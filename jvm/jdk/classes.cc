#include "jvm/jdk/classes.h"

#include "libcheri-jni/support/once.h"

namespace cheri_jni::jdk {
namespace {

// Where the JDK has a private member that asks no SecurityManager, that is the one used.
struct ClassMembers {
  jmethodID for_name;
  jmethodID declared_constructors;
  jmethodID protection_domain_method;  // One of these two is null.
  jfieldID protection_domain_field;
} class_members;

jclass keep_class(JNIEnv* env, const LocalReference& type) {
  check_exception(env);
  return static_cast<jclass>(env->NewGlobalRef(type.get()));
}

void find_class_members(JNIEnv* env) {
  classes.object = keep_class(env, LocalReference(env, env->FindClass("java/lang/Object")));
  classes.class_class = keep_class(env, LocalReference(env, env->GetObjectClass(classes.object)));
  class_members.for_name =
      env->GetStaticMethodID(classes.class_class, "forName0",
                             "(Ljava/lang/String;ZLjava/lang/ClassLoader;Ljava/lang/Class;)Ljava/lang/Class;");
  if (class_members.for_name == nullptr) {
    env->ExceptionClear();
    class_members.for_name = env->GetStaticMethodID(classes.class_class, "forName",
                                                    "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;");
    env->ExceptionClear();
  }
  class_members.declared_constructors =
      find_optional_method(env, classes.class_class, "getDeclaredConstructors0", "(Z)[Ljava/lang/reflect/Constructor;");
  class_members.protection_domain_method =
      find_optional_method(env, classes.class_class, "getProtectionDomain0", "()Ljava/security/ProtectionDomain;");
  if (class_members.protection_domain_method == nullptr) {
    class_members.protection_domain_field =
        find_optional_field(env, classes.class_class, "protectionDomain", "Ljava/security/ProtectionDomain;");
  }
  if (class_members.for_name == nullptr || class_members.declared_constructors == nullptr ||
      (class_members.protection_domain_method == nullptr && class_members.protection_domain_field == nullptr)) {
    throw SetupError("this JDK's java.lang.Class is not one that cheri-jni knows");
  }
}

// Reads the field, because the public accessors ask a SecurityManager.
jobject find_builtin_loader(JNIEnv* env, const char* name, const char* descriptor) {
  jclass loaders = find_class(env, "jdk.internal.loader.ClassLoaders");
  jfieldID field = env->GetStaticFieldID(loaders, name, descriptor);
  if (field == nullptr) {
    env->ExceptionClear();
    return nullptr;
  }
  return env->NewGlobalRef(LocalReference(env, env->GetStaticObjectField(loaders, field)).get());
}

LocalReference call_getter(JNIEnv* env, const LocalReference& object, const char* name, const char* descriptor) {
  if (!object) {
    return {};
  }
  const LocalReference type(env, env->GetObjectClass(object.get()));
  jmethodID getter = env->GetMethodID(type.as_class(), name, descriptor);
  check_exception(env);
  LocalReference result(env, env->CallObjectMethod(object.get(), getter));
  check_exception(env);
  return result;
}

LocalReference for_name(JNIEnv* env, jobject loader, const std::string& name, bool initialize) {
  const LocalReference string(env, env->NewStringUTF(name.c_str()));
  check_exception(env);
  const jvalue arguments[] = {{.l = string.get()}, {.z = initialize}, {.l = loader}, {.l = nullptr}};
  LocalReference type(env, env->CallStaticObjectMethodA(classes.class_class, class_members.for_name, arguments));
  check_exception(env);
  return type;
}

jmethodID loader_method(JNIEnv* env, jclass type, const char* name, const char* descriptor) {
  jmethodID method = env->GetMethodID(type, name, descriptor);
  check_exception(env);
  return method;
}

// The JDK's loadClass looks for a class that it has already, and so must that of a parallel-capable loader. Others may
// define a class whenever they are asked, which fails the second time.
bool can_be_asked_twice(JNIEnv* env, jobject loader, jclass base) {
  const LocalReference type(env, env->GetObjectClass(loader));
  const auto is_the_jdks = [&](const char* descriptor) {
    jclass declaring = nullptr;
    jmethodID method = loader_method(env, type.as_class(), "loadClass", descriptor);
    check_jvmti(jvm.jvmti->GetMethodDeclaringClass(method, &declaring));
    return !loader_of(env, LocalReference(env, declaring).as_class());
  };
  const bool is_parallel =
      env->CallBooleanMethod(loader, loader_method(env, base, "isRegisteredAsParallelCapable", "()Z")) != JNI_FALSE;
  check_exception(env);
  return is_parallel || (is_the_jdks("(Ljava/lang/String;)Ljava/lang/Class;") &&
                         is_the_jdks("(Ljava/lang/String;Z)Ljava/lang/Class;"));
}

}  // namespace

void prepare_classes(JNIEnv* env) {
  classes.string = find_class(env, "java.lang.String");
  classes.throwable = find_class(env, "java.lang.Throwable");
  classes.buffer = find_class(env, "java.nio.Buffer");
  classes.executable = find_class(env, "java.lang.reflect.Executable");
  classes.field = find_class(env, "java.lang.reflect.Field");
  classes.arrays[0] = find_class(env, "[Ljava.lang.Object;");
  for (std::size_t type = 1; type < std::size(classes.arrays); ++type) {
    classes.arrays[type] = find_class(env, text('[', "LZBCSIJFD"[type]).c_str());
  }
  classes.platform_loader =
      find_builtin_loader(env, "PLATFORM_LOADER", "Ljdk/internal/loader/ClassLoaders$PlatformClassLoader;");
  classes.system_loader = find_builtin_loader(env, "APP_LOADER", "Ljdk/internal/loader/ClassLoaders$AppClassLoader;");
}

// FindClass would go through the application's loader, which a SecurityManager keeps from internal packages.
jclass find_class(JNIEnv* env, const char* name) {
  static Once has_class_members;
  has_class_members.run([&] { find_class_members(env); });
  return keep_class(env, load_class(env, nullptr, name));
}

LocalReference load_class(JNIEnv* env, jobject loader, const std::string& name) {
  return for_name(env, loader, name, false);
}

LocalReference load_class_early(JNIEnv* env, jobject loader, const std::string& name) {
  const LocalReference base = load_class(env, nullptr, "java.lang.ClassLoader");
  if (loader == nullptr || can_be_asked_twice(env, loader, base.as_class())) {
    return load_class(env, loader, name);
  }
  jmethodID find = loader_method(env, base.as_class(), "findLoadedClass", "(Ljava/lang/String;)Ljava/lang/Class;");
  const LocalReference string(env, env->NewStringUTF(name.c_str()));
  check_exception(env);
  LocalReference type(env, env->CallObjectMethod(loader, find, string.get()));
  check_exception(env);
  return type;
}

void initialize_class(JNIEnv* env, jobject loader, const std::string& name) { for_name(env, loader, name, true); }

LocalReference loader_of(JNIEnv* env, jclass type) {
  jobject loader = nullptr;
  check_jvmti(jvm.jvmti->GetClassLoader(type, &loader));
  return {env, loader};
}

jint status_of(jclass type) {
  jint status = 0;
  check_jvmti(jvm.jvmti->GetClassStatus(type, &status));
  return status;
}

// JVMTI lists the members of linked classes only. Reflection links a class without initialising it.
void link_class(JNIEnv* env, jclass type) {
  constexpr jint kLinked = JVMTI_CLASS_STATUS_PREPARED | JVMTI_CLASS_STATUS_ARRAY | JVMTI_CLASS_STATUS_PRIMITIVE;
  if ((status_of(type) & kLinked) != 0) {
    return;
  }
  const LocalReference unused(env, env->CallObjectMethod(type, class_members.declared_constructors, JNI_TRUE));
  if (env->ExceptionCheck() && (status_of(type) & kLinked) == 0) {
    throw JavaThrew{};
  }
  env->ExceptionClear();  // A constructor's parameter names a missing class, which is no concern of ours.
}

LocalReference domain_of(JNIEnv* env, jclass type) {
  LocalReference domain(env, class_members.protection_domain_field != nullptr
                                 ? env->GetObjectField(type, class_members.protection_domain_field)
                                 : env->CallObjectMethod(type, class_members.protection_domain_method));
  check_exception(env);
  return domain;
}

std::string code_location(JNIEnv* env, jclass type) { return domain_location(env, domain_of(env, type).get()); }

std::string domain_location(JNIEnv* env, jobject domain) {
  const LocalReference own(env, env->NewLocalRef(domain));
  const LocalReference source = call_getter(env, own, "getCodeSource", "()Ljava/security/CodeSource;");
  const LocalReference location = call_getter(env, source, "getLocation", "()Ljava/net/URL;");
  const LocalReference spelling = call_getter(env, location, "toString", "()Ljava/lang/String;");
  return spelling ? to_modified_utf8(env, spelling.get()) : "";
}

}  // namespace cheri_jni::jdk
