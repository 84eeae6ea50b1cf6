// Calling a method that has passed the checks in members.h, and making objects. As there, the constructors are the
// checks. The functions that call Java copy the arguments out of the sandbox, and check them against the method's
// descriptor.
#pragma once

#include <jni.h>

#include "jvm/boundary/checks/members.h"

namespace cheri_jni::boundary {

// A method that may be called in this way, on this receiver. Valid while the receiver is.
class CallableMethod {
 public:
  CallableMethod(Call& call, const StaticMember<jmethodID>& typed);
  CallableMethod(Call& call, const InstanceMember<jmethodID>& typed, const Object& object, Dispatch dispatch);

  const UsableMember<jmethodID> usable;
  const Permitted<Invocation> invocation;
  const Object* const receiver = nullptr;
};

Word invoke(Call& call, const CallableMethod& callable, GuestPointer arguments);

// A class that may have new instances. Throws JavaThrew where HotSpot throws.
class InstantiableClass {
 public:
  InstantiableClass(Call& call, const Object& class_object);

  const Object& object;
  const JavaClass& type;
};

// A constructor that may make an object of this class.
class CallableConstructor {
 public:
  CallableConstructor(Call& call, const InstantiableClass& to_make, Method method);

  const InstantiableClass made;
  const Permitted<Method> constructor;
};

// These give a new handle. The second runs no constructor, and so asks access control.
Word construct(Call& call, const CallableConstructor& callable, GuestPointer arguments);
Word allocate(Call& call, const InstantiableClass& made);

}  // namespace cheri_jni::boundary
