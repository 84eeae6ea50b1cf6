#include "jvm/boundary/borrow/array_loans.h"
#include "jvm/boundary/borrow/copy_loans.h"
#include "jvm/boundary/checks/fields.h"
#include "jvm/boundary/checks/guest_input.h"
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

void pass_to_the_jvm(Call& call, Untrusted<jobject> handle, const Object& object, GuestInteger<jsize> index) {
  JNIEnv* env = call.java();
  env->GetObjectArrayElement(object.as_object_array(), check_index(call, object, index).value());
  env->GetObjectArrayElement(object.as_object_array(), index);  // expected-error {{no viable conversion}}
  env->GetObjectArrayElement(object.get(), 0);                  // expected-error {{cannot initialize}}
  env->GetObjectClass(handle);                                  // expected-error {{no viable conversion}}
}

void pass_limits(Call& call, Quota& quota, const std::string& name, jobject made) {
  const Quota::Counted<int> entry{quota.admit(1), 0};
  Quota::Counted<int>{{}, 0};  // expected-error {{no matching constructor}}
  Quota::Place{quota};         // expected-error {{private constructor}}
  quota.admit(1);              // expected-error {{ignoring return value}}

  call.library().names.charge(call.library().names.afford(name));
  AffordableName{name};  // expected-error {{private constructor}}

  Allocations& allocations = call.extras().allocations;
  allocations.add(call.jni(), made, 1, allocations.find_room(call.jni(), call.context(), 100));
  allocations.add(call.jni(), made, 1, 100);  // expected-error {{no viable conversion}}
}

void release_elements_in_place(LoanFrom<Lender::kElements> loan);

void release(Call& call, ArraysInPlace::Loan& loan, const JavaClass& type) {
  release_elements_in_place(LoanFrom<Lender::kElements>(loan));
  release_elements_in_place(loan);                               // expected-error {{no matching function}}
  release_elements_in_place(LoanFrom<Lender::kCritical>(loan));  // expected-error {{no matching function}}
  call.access().permit_exporting(call.java(), type);             // expected-error {{ignoring return value}}
}

void takes_a_guest_integer(Call& call, GuestInteger<jint> size);
void takes_a_plain_integer(Call& call, jint size);

void add_handlers(FunctionTable& table) {
  table.add<takes_a_guest_integer>(CHERI_JNI_SLOT(EnsureLocalCapacity));
  // expected-error@*:* {{a sandbox's argument needs a type that says so}}
  table.add<takes_a_plain_integer>(CHERI_JNI_SLOT(EnsureLocalCapacity));
}

}  // namespace cheri_jni::boundary
