// The checks that fields and methods share. Each class here stands for one check, which its constructor makes: it
// throws Fault, or else the object is proof for the next. So none can be left out.
//
//   Unsealed -> InstanceMember -> BoundMember -> UsableMember
//            -> StaticMember -----------------> UsableMember
#pragma once

#include <jni.h>

#include "jvm/boundary/call/call.h"

namespace cheri_jni::boundary {

// Tells access control if the class came from an object that the sandbox holds.
void note_if_held(Call& call, const Object& class_object);

// HotSpot ignores the class that comes with a static or non-virtual use, so it may be any object or null. The JVM is
// given the member's own.
void unseal_unused_class(Call& call, Untrusted<jobject> class_handle, const Member& member);

// For TypedMember.
[[noreturn]] void fail_for_staticness(const Member& member);
void require_similar_type(Call& call, const Member& member, Type used);

// A member that is static or not as the JNI function expects, and whose type suits the one in the function's name.
template <typename Id, bool is_static>
class TypedMember {
 public:
  [[gnu::always_inline]] TypedMember(Call& call, Unsealed<Id> unsealed, Type named) : member(unsealed), used(named) {
    if (member->declaration.is(kStatic) != is_static) [[unlikely]] {
      fail_for_staticness(*member);
    }
    if (member->type.type() != used) [[unlikely]] {
      require_similar_type(call, *member, used);
    }
  }

  const Unsealed<Id> member;
  const Type used;
};
template <typename Id>
using InstanceMember = TypedMember<Id, false>;
template <typename Id>
using StaticMember = TypedMember<Id, true>;

// An instance member, and an object of the class that declares it.
template <typename Id>
class BoundMember {
 public:
  [[gnu::always_inline]] BoundMember(const InstanceMember<Id>& instance_member, const Object& object)
      : typed(instance_member), receiver(object.as_instance_of(typed.member->owner())) {}

  const InstanceMember<Id> typed;
  const jobject receiver;  // NOLINT(misc-misplaced-const): it is the reference that must not change.
};

// A member that access control lets the sandbox use. A static one's class has been initialised.
template <typename Id>
class UsableMember {
 public:
  [[gnu::always_inline]] UsableMember(Call& call, const BoundMember<Id>& bound)
      : member(call.access().permit(call, bound.typed.member)), used(bound.typed.used), receiver_(bound.receiver) {}

  [[gnu::always_inline]] UsableMember(Call& call, const StaticMember<Id>& typed)
      : member(call.access().permit(call, typed.member)), used(typed.used), owner_(initialize(call, member->owner())) {}

  // One of these is null.
  [[nodiscard]] jobject receiver() const { return receiver_; }
  [[nodiscard]] jclass static_owner() const { return owner_.type; }

  const Permitted<Unsealed<Id>> member;
  const Type used;

 private:
  static PinnedClass initialize(Call& call, const JavaClass& owner) {
    if (!owner.is_initialized(call.jni())) {
      owner.initialize(call.java());
    }
    return owner.pin(call.jni());
  }

  jobject receiver_ = nullptr;
  PinnedClass owner_{};
};

// Null, or an object of the declared type of a field, a parameter or a result. `user` is the class that declares that.
class TypedReference {
 public:
  TypedReference(Call& call, const Object& object, const DeclaredType& type, const JavaClass& user);

  [[nodiscard]] jobject get() const { return object_; }

 private:
  jobject object_;
};

}  // namespace cheri_jni::boundary
