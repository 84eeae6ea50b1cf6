// JNI's functions that make arrays, copy to and from them, and lend them. Each goes one way: it unseals the handle,
// checks what it names, and hands that to borrow/array_loans.h.

#include "jvm/boundary/borrow/array_loans.h"
#include "jvm/boundary/call/call.h"
#include "jvm/boundary/checks/guest_input.h"
#include "jvm/boundary/functions/function_table.h"
#include "jvm/boundary/functions/member_lookup.h"
#include "jvm/jdk/hotspot.h"

namespace cheri_jni::boundary {
namespace {

jsize get_array_length(Call& call, Untrusted<jobject> handle) { return call.unseal(handle).array_length(); }

// The error is made here, since the JVM's own would set off -XX:+ExitOnOutOfMemoryError.
jsize check_array_length(Call& call, GuestInteger<jsize> given) {
  const jsize length = check_length(call, given);
  if (length > jdk::kLongestArray) {
    throw_java(call.java(), "java/lang/OutOfMemoryError", "Requested array size exceeds VM limit");
  }
  return length;
}

jobject make_primitive_array(JNIEnv* env, Type element, jsize length) {
  switch (element) {
#define CHERI_JNI_CASE(Name, ...) \
  case Type::k##Name:             \
    return env->New##Name##Array(length);
    CHERI_JNI_EACH_PRIMITIVE(CHERI_JNI_CASE)
#undef CHERI_JNI_CASE
    default:
      return nullptr;
  }
}

Word new_primitive_array(Call& call, Type element, GuestInteger<jsize> given_length) {
  const jsize length = check_array_length(call, given_length);
  return call.seal_made(length * size_in_array(element), {.kind = array_of(element), .length = length},
                        [&](JNIEnv* env) { return make_primitive_array(env, element, length); });
}

// A class whose arrays the sandbox can afford. Only more dimensions make ever more classes.
struct ElementClass {
  ElementClass(Call& call, const Object& class_object) : type(class_object.as_class()) {
    if (const JavaClass& element = class_object.denoted_class(); element.is_array()) {
      static_cast<void>(call.library().names.afford('[' + element.descriptor()));
    }
  }
  jclass type;
};

// JNI's NewObjectArray initialises the element class, and reflection does not.
jobject new_array_without_initializing(Call& call, const ElementClass& element, jsize length, jobject initial) {
  JNIEnv* env = call.java();
  const LocalReference factory(env, env->FindClass("java/lang/reflect/Array"));
  check_exception(env);
  jmethodID make = env->GetStaticMethodID(factory.as_class(), "newInstance", "(Ljava/lang/Class;I)Ljava/lang/Object;");
  check_exception(env);
  LocalReference array(env, env->CallStaticObjectMethod(factory.as_class(), make, element.type, length));
  check_exception(env);
  for (jsize index = 0; initial != nullptr && index < length; ++index) {
    call.require_alive();
    env->SetObjectArrayElement(static_cast<jobjectArray>(array.get()), index, initial);
    check_exception(env);
  }
  return array.release();
}

Word new_object_array(Call& call, GuestInteger<jsize> given_length, Untrusted<jobject> class_handle,
                      Untrusted<jobject> initial_handle) {
  const Object class_object = call.unseal(class_handle);
  const JavaClass& type = class_object.denoted_class();
  initialize_if_allowed(call, class_object);
  const jsize length = check_array_length(call, given_length);
  const std::size_t size = length * size_in_array(Type::kObject);
  const ElementClass element(call, class_object);
  const Object initial = call.unseal_or_null(initial_handle);
  jobject value = initial ? initial.as_instance_of(type) : nullptr;
  return call.seal_made(size, {.kind = ObjectKind::kObjectArray, .length = length}, [&](JNIEnv* env) -> jobject {
    return type.is_initialized(env) ? env->NewObjectArray(length, element.type, value)
                                    : new_array_without_initializing(call, element, length, value);
  });
}

Word get_object_array_element(Call& call, Untrusted<jobject> handle, GuestInteger<jsize> given_index) {
  const Object array = call.unseal(handle);
  const std::optional<jsize> index = check_index(call, array, given_index);
  return index ? call.seal(call.jni()->GetObjectArrayElement(array.as_object_array(), *index)) : 0;
}

// The JVM checks the type of what is stored.
void set_object_array_element(Call& call, Untrusted<jobject> handle, GuestInteger<jsize> given_index,
                              Untrusted<jobject> value_handle) {
  const Object array = call.unseal(handle);
  const Object value = call.unseal_or_null(value_handle);
  if (const std::optional<jsize> index = check_index(call, array, given_index)) {
    call.java()->SetObjectArrayElement(array.as_object_array(), *index, value.get());
  }
}

template <Direction direction>
void copy_region(Call& call, Type named, Untrusted<jobject> handle, GuestInteger<jsize> start,
                 GuestInteger<jsize> count, GuestPointer pointer) {
  const Object object = call.unseal(handle);
  const PrimitiveArray array(object, named, PrimitiveArray::Elements::kOfSameSize);
  if (array.element != named) [[unlikely]] {
    call.log().note(ToleratedUse::kWrongType);
  }
  if (const std::optional<Range> range = check_range(call, array, start, count)) {
    copy_range(call, array, *range, direction, pointer);
  }
}

Word get_array_elements(Call& call, Type named, Untrusted<jobject> handle, GuestPointer is_copy,
                        GuestInteger<std::uint8_t> use) {
  const Object object = call.unseal(handle);
  const PrimitiveArray array(object, named, PrimitiveArray::Elements::kNoSmaller);
  const LentElements lent = lend_elements(call, array, named, claimed_use(use));
  report_is_copy(call, is_copy, lent.is_copy);
  return lent.pointer;
}

void release_array_elements(Call& call, Type named, Untrusted<jobject> handle, GuestPointer pointer,
                            GuestInteger<jint> mode) {
  release_elements(call, call.unseal(handle), named, pointer, mode);
}

Word get_array_critical(Call& call, Untrusted<jobject> handle, GuestPointer is_copy) {
  const Object object = call.unseal(handle);
  call.track(&UseTracker::open_critical);
  const Word pointer = lend_critical(call, PrimitiveArray(object));
  report_is_copy(call, is_copy, false);
  return pointer;
}

void release_array_critical(Call& call, Untrusted<jobject> handle, GuestPointer pointer, GuestInteger<jint> mode) {
  const Object object = call.unseal_or_null(handle);
  call.track(&UseTracker::close_critical);
  release_critical(call, object, pointer, mode);
}

}  // namespace

void add_array_functions(FunctionTable& table) {
  table.add<get_array_length>(CHERI_JNI_SLOT(GetArrayLength));
  table.add<new_object_array>(CHERI_JNI_SLOT(NewObjectArray));
  table.add<get_object_array_element>(CHERI_JNI_SLOT(GetObjectArrayElement));
  table.add<set_object_array_element>(CHERI_JNI_SLOT(SetObjectArrayElement));
  table.add<get_array_critical>(CHERI_JNI_SLOT(GetPrimitiveArrayCritical));
  table.add<release_array_critical>(CHERI_JNI_SLOT(ReleasePrimitiveArrayCritical)).pending(WhenPending::kSetAside);
#define CHERI_JNI_ADD(Name, ...)                                                                           \
  table.add<new_primitive_array>(CHERI_JNI_SLOT(New##Name##Array)).of(Type::k##Name);                      \
  table.add<copy_region<Direction::kToSandbox>>(CHERI_JNI_SLOT(Get##Name##ArrayRegion)).of(Type::k##Name); \
  table.add<copy_region<Direction::kToJava>>(CHERI_JNI_SLOT(Set##Name##ArrayRegion)).of(Type::k##Name);    \
  table.add<get_array_elements>(CHERI_JNI_SLOT(Get##Name##ArrayElements)).of(Type::k##Name);               \
  table.add<release_array_elements>(CHERI_JNI_SLOT(Release##Name##ArrayElements))                          \
      .of(Type::k##Name)                                                                                   \
      .pending(WhenPending::kSetAside);
  CHERI_JNI_EACH_PRIMITIVE(CHERI_JNI_ADD)
#undef CHERI_JNI_ADD
}

}  // namespace cheri_jni::boundary
