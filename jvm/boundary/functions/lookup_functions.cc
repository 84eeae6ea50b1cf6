// JNI's functions that give field and method IDs, and turn them to and from reflection's objects.
#include "jvm/boundary/call/call.h"
#include "jvm/boundary/checks/guest_input.h"
#include "jvm/boundary/checks/members.h"
#include "jvm/boundary/functions/function_table.h"
#include "jvm/boundary/functions/member_lookup.h"
#include "jvm/jdk/classes.h"

namespace cheri_jni::boundary {
namespace {

template <bool is_method, bool is_static>
Word get_id(Call& call, Untrusted<jobject> class_handle, GuestPointer name_pointer, GuestPointer descriptor_pointer) {
  const Object class_object = call.unseal(class_handle);
  const std::string name =
      is_method && name_pointer.is_null() ? std::string(kConstructorName) : read_name(call, name_pointer, "the name");
  const std::string descriptor = read_name(call, descriptor_pointer, "the signature");
  if (descriptor.starts_with('(') != is_method) {
    (is_method ? throw_missing_method : throw_missing_field)(call, class_object.denoted_class(), name, descriptor,
                                                             is_static);
  }
  return look_up(call, class_object, name, descriptor, is_static).handle;
}

LocalReference ask_reflection(JNIEnv* env, jobject reflected, const char* getter, const char* descriptor) {
  const Declaration* method = JavaClass::of_object(env, reflected).find(env, getter, descriptor);
  LocalReference answer(env,
                        method == nullptr ? nullptr : env->CallObjectMethod(reflected, method->unchecked_method_id));
  check_exception(env);
  return answer;
}

// Gives `otherwise` if the object has no such getter, as a Constructor has no result.
std::string reflected_type(JNIEnv* env, jobject reflected, const char* getter, const char* otherwise) {
  const LocalReference type = ask_reflection(env, reflected, getter, "()Ljava/lang/Class;");
  return type ? JavaClass::of(env, type.as_class()).descriptor() : otherwise;
}

// The JVM's FromReflected functions would initialise the member's class, whoever's it is.
Word intern_reflected(Call& call, const Object& object, bool is_constructor, const std::string& descriptor) {
  JNIEnv* env = call.java();
  jobject reflected = object.get();
  const JavaClass& owner =
      JavaClass::of(env, ask_reflection(env, reflected, "getDeclaringClass", "()Ljava/lang/Class;").as_class());
  const std::string name =
      is_constructor ? std::string(kConstructorName)
                     : to_modified_utf8(env, ask_reflection(env, reflected, "getName", "()Ljava/lang/String;").get());
  initialize_if_allowed(call, owner);
  const Declaration* declaration = owner.find_declared(env, name, descriptor);
  if (declaration == nullptr) {
    fail(Reason::kUnavailable, owner.name(), " has been redefined, and ", name, " is new");
  }
  Member& member = call.library().members.intern(*declaration);
  call.access().decide(env, member, owner);
  if (object.local() != nullptr && object.local()->is_argument) {
    call.access().accept_callback(member);
  }
  return member.handle;
}

Word from_reflected_method(Call& call, Untrusted<jobject> handle) {
  const Object reflected = call.unseal(handle);
  JNIEnv* env = call.java();
  if (!env->IsInstanceOf(reflected.get(), jdk::classes.executable)) {
    reflected.fail_as_not("a Method or a Constructor");
  }
  const LocalReference types = ask_reflection(env, reflected.get(), "getParameterTypes", "()[Ljava/lang/Class;");
  auto* array = static_cast<jobjectArray>(types.get());
  std::string descriptor = "(";
  for (jsize index = 0; index < env->GetArrayLength(array); ++index) {
    descriptor +=
        JavaClass::of(env, LocalReference(env, env->GetObjectArrayElement(array, index)).as_class()).descriptor();
  }
  descriptor += ')' + reflected_type(env, reflected.get(), "getReturnType", "V");
  return intern_reflected(call, reflected, reflected.class_name() == "java.lang.reflect.Constructor", descriptor);
}

Word from_reflected_field(Call& call, Untrusted<jobject> handle) {
  const Object reflected = call.unseal(handle);
  if (!call.jni()->IsInstanceOf(reflected.get(), jdk::classes.field)) {
    reflected.fail_as_not("java.lang.reflect.Field");
  }
  return intern_reflected(call, reflected, false, reflected_type(call.java(), reflected.get(), "getType", ""));
}

// Java code that is handed a reflected member may well use it, so making one counts as a use.
template <typename Id>
Word to_reflected(Call& call, Untrusted<jobject> class_handle, Untrusted<Id> id, GuestInteger<jboolean> claims_static) {
  constexpr bool kIsField = std::is_same_v<Id, jfieldID>;
  const Unsealed<Id> member = call.unseal(id);
  const bool is_static = member->declaration.is(kStatic);
  if (kIsField && is_static == (claims_static == JNI_FALSE)) {  // HotSpot ignores the claim for a method.
    fail_for_staticness(*member);
  }
  unseal_unused_class(call, class_handle, *member);
  const Id permitted = jvm_id(call.access().permit(call, member));
  JNIEnv* env = call.java();
  call.access().require_reflection(env, *member);
  const PinnedClass owner = member->owner().pin(env);
  if constexpr (kIsField) {
    return call.seal(env->ToReflectedField(owner.type, permitted, is_static));
  } else {
    return call.seal(env->ToReflectedMethod(owner.type, permitted, is_static));
  }
}

Word method_shape(Call& call, Untrusted<jmethodID> id, GuestPointer to) {
  std::string letters;
  for (const DeclaredType& parameter : call.unseal(id)->parameters) {
    letters += facts_of(parameter.type()).letter;
  }
  call.guest().write(to, std::as_bytes(std::span(letters)));
  return letters.size();
}

}  // namespace

void add_lookup_functions(FunctionTable& table) {
  table.add<get_id<true, false>>(CHERI_JNI_SLOT(GetMethodID));
  table.add<get_id<true, true>>(CHERI_JNI_SLOT(GetStaticMethodID));
  table.add<get_id<false, false>>(CHERI_JNI_SLOT(GetFieldID));
  table.add<get_id<false, true>>(CHERI_JNI_SLOT(GetStaticFieldID));
  table.add<from_reflected_method>(CHERI_JNI_SLOT(FromReflectedMethod));
  table.add<from_reflected_field>(CHERI_JNI_SLOT(FromReflectedField));
  table.add<to_reflected<jmethodID>>(CHERI_JNI_SLOT(ToReflectedMethod));
  table.add<to_reflected<jfieldID>>(CHERI_JNI_SLOT(ToReflectedField));
  table.add<method_shape>({0, "a call of a Java method", CHERI_JNI_METHOD_SHAPE}).pending(WhenPending::kAllowed);
}

}  // namespace cheri_jni::boundary
