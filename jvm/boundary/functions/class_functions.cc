// JNI's functions on classes, and on their native methods.
#include <limits>

#include "jvm/boundary/call/call.h"
#include "jvm/boundary/checks/guest_input.h"
#include "jvm/boundary/checks/members.h"
#include "jvm/boundary/functions/function_table.h"
#include "jvm/boundary/functions/member_lookup.h"
#include "jvm/jdk/classes.h"
#include "jvm/jdk/introspection.h"
#include "jvm/jdk/modified_utf8.h"

namespace cheri_jni::boundary {
namespace {

std::string read_class_name(Call& call, GuestPointer pointer) {
  if (pointer.is_null()) {
    throw_java(call.java(), "java/lang/NoClassDefFoundError", "No class name given");
  }
  std::string name = read_name(call, pointer, "the class name");
  if (name.starts_with('L') && name.ends_with(';')) {
    name = name.substr(1, name.size() - 2);  // HotSpot takes a descriptor too.
  }
  return name;
}

[[noreturn]] void throw_missing_class(JNIEnv* env, const std::string& name, jobject cause) {
  const LocalReference type(env, env->FindClass("java/lang/NoClassDefFoundError"));
  check_exception(env);
  jmethodID set_cause =
      env->GetMethodID(jdk::classes.throwable, "initCause", "(Ljava/lang/Throwable;)Ljava/lang/Throwable;");
  check_exception(env);
  env->ThrowNew(type.as_class(), name.c_str());
  const LocalReference error(env, env->ExceptionOccurred());
  const ExceptionSetAside set_aside(env);
  const LocalReference same(env, env->CallObjectMethod(error.get(), set_cause, cause));
  env->ExceptionClear();
  throw JavaThrew{};
}

LocalReference load_named(JNIEnv* env, const JavaClass& context, const AffordableName& name) {
  return context.load(env, binary_name(name.text.starts_with('[') ? name.text : text('L', name.text, ';')));
}

// Libraries probe for classes that may be missing, so any name that is not a class's gives the usual error.
LocalReference load_for_sandbox(Call& call, const std::string& name) {
  JNIEnv* env = call.java();
  const LocalReference starter = call.native_owner == nullptr ? call.context().starter(env) : LocalReference();
  const JavaClass& context = call.native_owner != nullptr
                                 ? *call.native_owner
                                 : JavaClass::of(env, starter ? starter.as_class() : jdk::classes.object);
  if (is_class_name(name) && name.size() <= NameBudget::kLongestName && is_modified_utf8(name)) {
    const AffordableName affordable = call.library().names.afford(name);
    try {
      return load_named(env, context, affordable);
    } catch (const JavaThrew&) {
      call.library().names.charge(affordable);
      const LocalReference thrown(env, env->ExceptionOccurred());
      env->ExceptionClear();
      if (!JavaClass::of_object(env, thrown.get()).extends("java.lang.ClassNotFoundException")) {
        env->Throw(static_cast<jthrowable>(thrown.get()));
        throw;
      }
      throw_missing_class(env, name, thrown.get());
    }
  }
  throw_java(env, "java/lang/NoClassDefFoundError", name);
}

Word find_class(Call& call, GuestPointer name) {
  LocalReference found = load_for_sandbox(call, read_class_name(call, name));
  JNIEnv* env = call.java();
  const JavaClass& type = JavaClass::of(env, found.as_class());
  call.access().add_found_class(env, type);
  initialize_if_allowed(call, type);
  return call.seal(found.release(), {.kind = ObjectKind::kClass, .denotes = &type});
}

Word define_class(Call& call, GuestPointer name_pointer, Untrusted<jobject> loader_handle, GuestPointer from,
                  GuestInteger<jsize> given_length) {
  const Object loader = call.unseal_or_null(loader_handle);
  const Permitted<ClassDefinition> definition = call.access().permit_class_definition(
      call.java(), loader ? loader.as_instance_of("java.lang.ClassLoader") : nullptr);
  const std::string name = name_pointer.is_null() ? "" : read_name(call, name_pointer, "the class name");
  if (!is_modified_utf8(name)) {
    throw_java(call.java(), "java/lang/NoClassDefFoundError", name);
  }
  const std::optional<jsize> length = given_length.between(0, std::numeric_limits<jsize>::max());
  if (!length) {
    fail(Reason::kJniMisuse, "the length is ", given_length);
  }
  const auto bytes = read_sequence<std::string>(call, from, *length);
  return call.seal(call.java()->DefineClass(name_pointer.is_null() ? nullptr : name.c_str(), definition.loader,
                                            reinterpret_cast<const jbyte*>(bytes.data()), *length),
                   {.kind = ObjectKind::kClass});
}

Word get_object_class(Call& call, Untrusted<jobject> handle) {
  return call.seal(call.jni()->GetObjectClass(call.unseal(handle).get()),
                   {.kind = ObjectKind::kClass, .is_class_of_held_object = true});
}

Word get_superclass(Call& call, Untrusted<jobject> handle) {
  const Object type = call.unseal(handle);
  return call.seal(call.jni()->GetSuperclass(type.as_class()),
                   {.kind = ObjectKind::kClass, .is_class_of_held_object = bool{type.facts().is_class_of_held_object}});
}

bool is_assignable_from(Call& call, Untrusted<jobject> from, Untrusted<jobject> to) {
  return call.jni()->IsAssignableFrom(call.unseal(from).as_class(), call.unseal(to).as_class());
}

// Null is an instance of anything, even of null.
bool is_instance_of(Call& call, Untrusted<jobject> handle, Untrusted<jobject> type) {
  const Object object = call.unseal_or_null(handle);
  if (!object) {
    static_cast<void>(call.unseal_or_null(type));
    return true;
  }
  return call.jni()->IsInstanceOf(object.get(), call.unseal(type).as_class());
}

Word get_module(Call& call, Untrusted<jobject> handle) {
  const Object type = call.unseal_or_null(handle);
  if (!type) {
    throw_java(call.java(), "java/lang/NullPointerException", "class is null");
  }
  if (!type.is(ObjectKind::kClass)) {
    throw_java(call.java(), "java/lang/IllegalArgumentException", "Invalid class");
  }
  return call.seal(call.java()->GetModule(type.as_class()));
}

// A sandbox can find any class, and have Java pass that to a native method, at once or in a later call. So an argument
// is Java's choice only if the call comes from the class's own initialiser, or is the thread's outermost and the
// sandbox has never looked the class up.
ChosenBy who_chose(Call& call, const Object& class_object) {
  constexpr int kDeepestInitializer = 32;
  if (class_object.local() == nullptr || !class_object.local()->is_argument) {
    return ChosenBy::kSandbox;
  }
  if (call.references.first_frame() == 1 && !call.access().has_found_class(class_object.denoted_class())) {
    return ChosenBy::kJava;
  }
  JNIEnv* env = call.java();
  jmethodID initializer = jdk::innermost_initializer(kDeepestInitializer);
  const LocalReference initialized(env, initializer != nullptr ? jdk::declaring_class(initializer) : nullptr);
  return env->IsSameObject(initialized.get(), class_object.get()) ? ChosenBy::kJava : ChosenBy::kSandbox;
}

Permitted<NativeBinding> permit_binding(Call& call, const Object& class_object) {
  const JavaClass& type = class_object.denoted_class();
  note_if_held(call, class_object);
  const ChosenBy chooser = who_chose(call, class_object);
  return call.access().permit_binding(call.java(), type, chooser);
}

// `binding` is for the class that declares the method.
void bind_native(Call& call, const Permitted<NativeBinding>& /*binding*/, const Declaration& method,
                 GuestPointer function) {
  JNIEnv* env = call.java();
  std::optional<EntryPoint> entry;
  if (!function.is_null()) {
    entry = call.context().instance.check_function(
        function, NativeMethod::describe(env, method.unchecked_method_id)->signature());
  }
  call.library().delegate.register_native(env, call.context().interface, method.unchecked_method_id, entry);
  check_exception(env);
}

// The JVM would also rebind what the class inherits from the JDK, such as hashCode. A null function unbinds a method.
jint register_natives(Call& call, Untrusted<jobject> class_handle, GuestPointer entries, GuestInteger<jint> count) {
  struct Entry {
    Word name;
    Word descriptor;
    Word function;
  };
  const Object class_object = call.unseal(class_handle);
  const Permitted<NativeBinding> binding = permit_binding(call, class_object);
  const JavaClass& type = binding.type;
  // Any count is safe, since each entry is read from memory that the sandbox must have.
  const jint total = count.between(0, std::numeric_limits<jint>::max()).value_or(0);
  for (jint index = 0; index < total; ++index) {
    call.require_alive();
    const auto entry = read_value<Entry>(call, advance(entries, index * sizeof(Entry)));
    const std::string name = read_name(call, GuestPointer(entry.name), "a method's name");
    const std::string descriptor = read_name(call, GuestPointer(entry.descriptor), "a method's signature");
    JNIEnv* env = call.java();
    const Declaration* method = type.find(env, name, descriptor);
    if (method == nullptr || !method->is_method() || !method->is(kNative)) {
      throw_missing_native(call, type, name, descriptor, method != nullptr);
    }
    if (method->owner->is_in_jdk()) {
      call.log().explain("got a NoSuchMethodError from RegisterNatives. No policy lets it bind the JDK's methods.");
      throw_java(env, "java/lang/NoSuchMethodError",
                 text(type.name(), " declares no native method ", name, descriptor));
    }
    const JavaClass& owner = *method->owner;
    bind_native(call, &owner == &type ? binding : call.access().permit_binding(env, owner, ChosenBy::kSandbox), *method,
                GuestPointer(entry.function));
  }
  return JNI_OK;
}

jint unregister_natives(Call& call, Untrusted<jobject> class_handle) {
  const Object class_object = call.unseal(class_handle);
  const Permitted<NativeBinding> binding = permit_binding(call, class_object);
  call.library().delegate.unregister_natives(call.java(), call.context().interface, binding.type.pin(call.jni()).type);
  return JNI_OK;
}

}  // namespace

void add_class_functions(FunctionTable& table) {
  table.add<find_class>(CHERI_JNI_SLOT(FindClass));
  table.add<define_class>(CHERI_JNI_SLOT(DefineClass));
  table.add<get_object_class>(CHERI_JNI_SLOT(GetObjectClass));
  table.add<get_superclass>(CHERI_JNI_SLOT(GetSuperclass));
  table.add<is_assignable_from>(CHERI_JNI_SLOT(IsAssignableFrom));
  table.add<is_instance_of>(CHERI_JNI_SLOT(IsInstanceOf));
  table.add<get_module>(CHERI_JNI_SLOT(GetModule));
  table.add<register_natives>(CHERI_JNI_SLOT(RegisterNatives)).gives_status();
  table.add<unregister_natives>(CHERI_JNI_SLOT(UnregisterNatives)).gives_status();
}

}  // namespace cheri_jni::boundary
