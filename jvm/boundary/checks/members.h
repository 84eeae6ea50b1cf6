// The checks that fields and methods share.
#pragma once

#include <string>

#include "jvm/boundary/call/call.h"

namespace cheri_jni::boundary {

// Tells the policy if the class came from an object that the sandbox holds.
void note_if_held(Call& call, const Object& class_object);

// For where HotSpot initialises a class. One that is not the sandbox's to initialise waits for its first real use.
void initialize_if_allowed(Call& call, const JavaClass& type);
void initialize_if_allowed(Call& call, const Object& class_object);

// Finds a field or a method, by the form of `descriptor`, as GetMethodID and its relatives do. Throws JavaThrew if
// there is none.
Member& look_up(Call& call, const Object& class_object, const std::string& name, const std::string& descriptor,
                bool is_static);

inline bool needs_decision(Call& call, const Member& member) {
  const Access access = member.access;
  return access == Access::kNone || (access == Access::kGranted && call.wants_requests());
}

// The rest throw Fault.
inline void require_access(Call& call, Member& member) {
  if (needs_decision(call, member)) [[unlikely]] {
    call.access().require(call.java(), member);
  }
}

void require_static(const Member& member, bool is_static);

// That the function for type `used` may be applied to this member.
void require_similar_type(Call& call, const Member& member, Type used);
inline void require_usable_as(Call& call, const Member& member, Type used) {
  if (member.type.type() != used) [[unlikely]] {
    require_similar_type(call, member, used);
  }
}

// HotSpot ignores the class that comes with a static or non-virtual use, so it may be any object or null. The JVM is
// given the member's own.
void check_unused_class(Call& call, Untrusted<jobject> class_handle, const Member& member);

// Gives the class to pass to the JVM, initialised.
PinnedClass prepare_static_use(Call& call, Member& member);

// Throws JavaThrew where HotSpot throws.
const JavaClass& require_instantiable(Call& call, const Object& class_object);

// Only 0 and 1 reach Java: compiled code assumes that a boolean has no other value.
jboolean to_boolean(Call& call, Word word);

}  // namespace cheri_jni::boundary
