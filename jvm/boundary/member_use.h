// The checks that fields and methods share.
#pragma once

#include <string>

#include "jvm/boundary/call.h"

namespace cheri_jni::boundary {

// Finds a field or a method, by the form of `descriptor`, as GetMethodID and its relatives do. Throws JavaThrew if
// there is none. Initialises the class only if the sandbox may cause that.
Member& look_up(Call& call, const Object& class_object, const std::string& name, const std::string& descriptor,
                bool is_static);

inline bool needs_decision(Call& call, const Member& member) {
  const Access access = member.access;
  return access == Access::kNone || (access == Access::kGranted && call.wants_requests());
}

// The rest throw Fault.
inline void require_reach(Call& call, Member& member) {
  if (needs_decision(call, member)) [[unlikely]] {
    call.reach().require(call.java(), member);
  }
}

// That the function called is the one for this member.
void require_form(const Member& member, Type type, bool is_static);

// That `class_object` is the member's class, or a subtype.
void require_subtype(Call& call, const Object& class_object, const Member& member);

// All the checks on a static member's use. Gives the class to pass to the JVM, initialised.
PinnedClass prepare_static_use(Call& call, Untrusted<jobject> class_handle, Member& member, Type type);

void require_instantiable(const JavaClass& type);

// Only 0 and 1 reach Java: compiled code assumes that a boolean has no other value.
jboolean to_boolean(Call& call, Word word);

}  // namespace cheri_jni::boundary
