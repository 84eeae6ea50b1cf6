// JNI's functions that make arrays, and copy to and from them.
#include <algorithm>
#include <limits>

#include "jvm/boundary/borrow/array_loans.h"
#include "jvm/boundary/call/call.h"
#include "jvm/boundary/checks/guest_input.h"
#include "jvm/boundary/checks/members.h"
#include "jvm/boundary/functions/function_table.h"
#include "jvm/boundary/resources/array_transfer.h"

namespace cheri_jni::boundary {
namespace {

jsize get_array_length(Call& call, Untrusted<jobject> handle) { return call.unseal(handle).array_length(); }

// The error is made here, since the JVM's own would set off -XX:+ExitOnOutOfMemoryError.
std::size_t require_array_size(Call& call, jsize length, Type element) {
  if (length > jdk::kLongestArray) {
    throw_java(call.java(), "java/lang/OutOfMemoryError", "Requested array size exceeds VM limit");
  }
  return require_length(call, length) * size_in_array(element);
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

Word new_primitive_array(Call& call, Type element, jsize length) {
  return call.seal_made(require_array_size(call, length, element), {.kind = array_of(element), .length = length},
                        [&](JNIEnv* env) { return make_primitive_array(env, element, length); });
}

// JNI's NewObjectArray initialises the element class, and reflection does not.
jobject new_array_without_initializing(Call& call, jclass element, jsize length, jobject initial) {
  JNIEnv* env = call.java();
  const LocalReference factory(env, env->FindClass("java/lang/reflect/Array"));
  check_exception(env);
  jmethodID make = env->GetStaticMethodID(factory.as_class(), "newInstance", "(Ljava/lang/Class;I)Ljava/lang/Object;");
  check_exception(env);
  LocalReference array(env, env->CallStaticObjectMethod(factory.as_class(), make, element, length));
  check_exception(env);
  for (jsize index = 0; initial != nullptr && index < length; ++index) {
    call.require_alive();
    env->SetObjectArrayElement(static_cast<jobjectArray>(array.get()), index, initial);
    check_exception(env);
  }
  return array.release();
}

Word new_object_array(Call& call, jsize length, Untrusted<jobject> class_handle, Untrusted<jobject> initial_handle) {
  const Object class_object = call.unseal(class_handle);
  const JavaClass& type = class_object.denoted_class();
  initialize_if_allowed(call, class_object);
  const std::size_t size = require_array_size(call, length, Type::kObject);
  if (type.is_array()) {
    call.library().names.check('[' + type.descriptor());
    call.library().names.charge('[' + type.descriptor());
  }
  const Object initial = call.unseal_or_null(initial_handle);
  jobject value = initial ? initial.as_instance_of(type) : nullptr;
  return call.seal_made(size, {.kind = ObjectKind::kObjectArray, .length = length}, [&](JNIEnv* env) -> jobject {
    return type.is_initialized(env) ? env->NewObjectArray(length, class_object.as_class(), value)
                                    : new_array_without_initializing(call, class_object.as_class(), length, value);
  });
}

// The JVM checks the index, and the type of what is stored.
Word get_object_array_element(Call& call, Untrusted<jobject> handle, jsize index) {
  const Object array = call.unseal(handle);
  auto* elements = static_cast<jobjectArray>(array.as_array_of(Type::kObject));
  const bool may_throw = index < 0 || index >= array.array_length();
  return call.seal((may_throw ? call.java() : call.jni())->GetObjectArrayElement(elements, index));
}

void set_object_array_element(Call& call, Untrusted<jobject> handle, jsize index, Untrusted<jobject> value) {
  const Object array = call.unseal(handle);
  call.java()->SetObjectArrayElement(static_cast<jobjectArray>(array.as_array_of(Type::kObject)), index,
                                     call.unseal_or_null(value).get());
}

// HotSpot copies bytes, so the function for one type serves any array whose elements are as large.
[[gnu::noinline]] Type find_similar_element(Call& call, const Object& object, Type used) {
  for (const Type each :
       {Type::kBoolean, Type::kByte, Type::kChar, Type::kShort, Type::kInt, Type::kFloat, Type::kLong, Type::kDouble}) {
    if (facts_of(each).size == facts_of(used).size && object.is(array_of(each))) {
      call.library().note(ToleratedUse::kWrongType);
      return each;
    }
  }
  return used;
}

enum class Direction : bool { kToSandbox, kToJava };

// Goes through a buffer of the host's, so the JVM never follows a sandbox's pointer.
template <Direction direction>
void copy_region(Call& call, Type used, Untrusted<jobject> handle, jsize start, jsize count, GuestPointer pointer) {
  alignas(jlong) std::byte buffer[8192];
  const Object object = call.unseal(handle);
  const Type element = object.is(array_of(used)) ? used : find_similar_element(call, object, used);
  jarray array = object.as_array_of(element);
  if (start < 0 || count < 0 || count > object.array_length() - start) {
    read_elements(call.java(), array, element, start, count, buffer);
    return;
  }
  const ArrayAccess access(call, object, direction == Direction::kToJava);
  const std::size_t element_size = facts_of(element).size;
  for (jsize done = 0; done < count;) {
    const jsize step = std::min(count - done, static_cast<jsize>(sizeof(buffer) / element_size));
    const std::span bytes(buffer, step * element_size);
    if constexpr (direction == Direction::kToSandbox) {
      read_elements(call.jni(), array, element, start + done, step, buffer);
      call.guest().write(advance(pointer, done * element_size), bytes);
    } else {
      call.guest().read(advance(pointer, done * element_size), bytes);
      write_elements(call.jni(), array, element, start + done, step, buffer);
    }
    done += step;
  }
}

}  // namespace

void add_array_functions(FunctionTable& table) {
  table.add<get_array_length>(CHERI_JNI_SLOT(GetArrayLength));
  table.add<new_object_array>(CHERI_JNI_SLOT(NewObjectArray));
  table.add<get_object_array_element>(CHERI_JNI_SLOT(GetObjectArrayElement));
  table.add<set_object_array_element>(CHERI_JNI_SLOT(SetObjectArrayElement));
#define CHERI_JNI_ADD(Name, ...)                                                                           \
  table.add<new_primitive_array>(CHERI_JNI_SLOT(New##Name##Array)).of(Type::k##Name);                      \
  table.add<copy_region<Direction::kToSandbox>>(CHERI_JNI_SLOT(Get##Name##ArrayRegion)).of(Type::k##Name); \
  table.add<copy_region<Direction::kToJava>>(CHERI_JNI_SLOT(Set##Name##ArrayRegion)).of(Type::k##Name);
  CHERI_JNI_EACH_PRIMITIVE(CHERI_JNI_ADD)
#undef CHERI_JNI_ADD
}

}  // namespace cheri_jni::boundary
