// JNI's functions that call methods and make objects. See checks/members.h and checks/methods.h.
#include "jvm/boundary/checks/methods.h"
#include "jvm/boundary/functions/function_table.h"

namespace cheri_jni::boundary {
namespace {

// On HotSpot a static method finds its arguments all the same, and never sees the receiver.
[[gnu::noinline]] Word call_static_on_object(Call& call, Type type, Untrusted<jobject> handle, Method method,
                                             GuestPointer values) {
  const StaticMember<jmethodID> typed(call, method, type);
  const Object unused = call.unseal_or_throw(handle);
  call.log().note(ToleratedUse::kWrongType);
  return invoke(call, CallableMethod(call, typed), values);
}

Word call_on_object(Call& call, Type type, Untrusted<jobject> handle, Dispatch dispatch, Method method,
                    GuestPointer values) {
  if (method->declaration.is(kStatic)) [[unlikely]] {
    return call_static_on_object(call, type, handle, method, values);
  }
  const InstanceMember<jmethodID> typed(call, method, type);
  const Object receiver = call.unseal_or_throw(handle);
  return invoke(call, CallableMethod(call, typed, receiver, dispatch), values);
}

Word call_method(Call& call, Type type, Untrusted<jobject> handle, Untrusted<jmethodID> id, GuestPointer values) {
  return call_on_object(call, type, handle, Dispatch::kVirtual, call.unseal(id), values);
}

Word call_nonvirtual_method(Call& call, Type type, Untrusted<jobject> handle, Untrusted<jobject> class_handle,
                            Untrusted<jmethodID> id, GuestPointer values) {
  const Method method = call.unseal(id);
  unseal_unused_class(call, class_handle, *method);
  return call_on_object(call, type, handle, Dispatch::kNonvirtual, method, values);
}

Word call_static_method(Call& call, Type type, Untrusted<jobject> class_handle, Untrusted<jmethodID> id,
                        GuestPointer values) {
  const StaticMember<jmethodID> typed(call, call.unseal(id), type);
  unseal_unused_class(call, class_handle, *typed.member);
  return invoke(call, CallableMethod(call, typed), values);
}

Word new_object(Call& call, Untrusted<jobject> class_handle, Untrusted<jmethodID> id, GuestPointer values) {
  const Object class_object = call.unseal(class_handle);
  const InstantiableClass made(call, class_object);
  return construct(call, CallableConstructor(call, made, call.unseal(id)), values);
}

Word alloc_object(Call& call, Untrusted<jobject> class_handle) {
  const Object class_object = call.unseal(class_handle);
  return allocate(call, InstantiableClass(call, class_object));
}

}  // namespace

void add_method_functions(FunctionTable& table) {
#define CHERI_JNI_ADD(Name, ...)                                                                              \
  table.add<call_method>(CHERI_JNI_VARIADIC_SLOT(Call##Name##Method)).of(Type::k##Name);                      \
  table.add<call_nonvirtual_method>(CHERI_JNI_VARIADIC_SLOT(CallNonvirtual##Name##Method)).of(Type::k##Name); \
  table.add<call_static_method>(CHERI_JNI_VARIADIC_SLOT(CallStatic##Name##Method)).of(Type::k##Name);
  CHERI_JNI_EACH_PRIMITIVE(CHERI_JNI_ADD)
  CHERI_JNI_ADD(Object)
  CHERI_JNI_ADD(Void)
#undef CHERI_JNI_ADD
  table.add<new_object>(CHERI_JNI_VARIADIC_SLOT(NewObject));
  table.add<alloc_object>(CHERI_JNI_SLOT(AllocObject));
}

}  // namespace cheri_jni::boundary
