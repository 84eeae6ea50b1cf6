#include "jvm/boundary/borrow/array_loans.h"
#include "jvm/boundary/checks/fields.h"
#include "jvm/boundary/checks/methods.h"
#include "jvm/boundary/functions/function_table.h"

namespace cheri_jni::boundary {

void set_field(Call& call, Untrusted<jobject> handle, Untrusted<jfieldID> id, Untrusted<jvalue> value) {
  const Field field = call.unseal(id);
  const Object object = call.unseal(handle);
  const InstanceMember<jfieldID> typed(call, field, Type::kInt);
  const BoundMember<jfieldID> bound(typed, object);
  const UsableField usable(call, bound);
  const WritableField writable(call, usable);
  write_field(call, FieldValue(call, writable, value));

  // Each line leaves out one of the steps above.
  InstanceMember<jfieldID>(call, id, Type::kInt);  // expected-error {{no matching constructor}}
  BoundMember<jfieldID>{typed, handle};            // expected-error {{no matching constructor}}
  BoundMember<jfieldID>{field, object};            // expected-error {{no matching constructor}}
  UsableField{call, typed};                        // expected-error {{no matching constructor}}
  WritableField{call, bound};                      // expected-error {{no matching constructor}}
  read_field(call, bound);                         // expected-error {{no matching function}}
  FieldValue{call, usable, value};                 // expected-error {{no matching constructor}}
  write_field(call, writable);                     // expected-error {{no matching function}}
}

void forge_permission(Call& call, Field field, const Object& object, const ContextState& context) {
  jvm_id(call.access().permit(call, field));
  jvm_id(field);            // expected-error {{no matching function}}
  Permitted<Field>{field};  // expected-error {{private constructor}}

  call.thread().monitors.enter(call.java(), call.access().permit_locking(call.java(), object), 0, context, 1);
  const Locking unasked{object.get()};
  call.thread().monitors.enter(call.java(), unasked, 0, context, 1);  // expected-error {{no viable conversion}}
}

void call_method(Call& call, Method method, Field field, const Object& object, GuestPointer arguments) {
  const InstanceMember<jmethodID> typed(call, method, Type::kVoid);
  invoke(call, CallableMethod(call, typed, object, Dispatch::kVirtual), arguments);
  CallableMethod{call, typed};                          // expected-error {{no matching constructor}}
  InstanceMember<jmethodID>(call, field, Type::kVoid);  // expected-error {{no matching constructor}}
  const UsableMember<jmethodID> usable(call, BoundMember(typed, object));
  invoke(call, usable, arguments);  // expected-error {{no matching function}}

  construct(call, CallableConstructor(call, InstantiableClass(call, object), method), arguments);
  CallableConstructor{call, object, method};  // expected-error {{no matching constructor}}
  allocate(call, object);                     // expected-error {{no matching function}}
}

void use_array(Call& call, const Object& object, GuestInteger<jsize> start, GuestInteger<jsize> count,
               GuestPointer to) {
  const PrimitiveArray array(object);
  copy_range(call, array, Range::within(array.length, start, count).value(), Direction::kToSandbox, to);
  static_cast<void>(lend_critical(call, object));  // expected-error {{no matching function}}
  PrimitiveArray{object, Type::kLong};             // expected-error {{private constructor}}
  Range{start.unchecked(), count.unchecked()};     // expected-error {{private constructor}}
}

void takes_a_guest_integer(Call& call, GuestInteger<jint> size);
void takes_a_plain_integer(Call& call, jint size);

void add_handlers(FunctionTable& table) {
  table.add<takes_a_guest_integer>(CHERI_JNI_SLOT(EnsureLocalCapacity));
  // expected-error@*:* {{a sandbox's argument needs a type that says so}}
  table.add<takes_a_plain_integer>(CHERI_JNI_SLOT(EnsureLocalCapacity));
}

}  // namespace cheri_jni::boundary
