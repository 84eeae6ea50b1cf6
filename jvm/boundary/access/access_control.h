// Which Java members one sandbox class may use. Unless its policy is strict, it may use without a grant:
//
//   - a member of its own jar or class folder whose name is in the library's file, if the class is named there too,
//     declares its natives, or is a type of an object that the sandbox holds;
//   - the JDK's members in allow_list.cc;
//   - whatever overrides one of these.
//
// A look-up always succeeds, because libraries look up IDs that they never use. A use may be refused.
#pragma once

#include <jni.h>

#include <atomic>
#include <mutex>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "jvm/boundary/boundary.h"
#include "jvm/boundary/handles/members.h"
#include "jvm/boundary/handles/object.h"
#include "libcheri-jni/compartment.h"
#include "libcheri-jni/policy/authority.h"

namespace cheri_jni::boundary {

// Proof that the sandbox may do something. Only AccessControl can make one.
template <typename Action>
class [[nodiscard]] Permitted : public Action {
  friend class AccessControl;
  explicit Permitted(const Action& action) : Action(action) {}
};

inline jfieldID jvm_id(const Permitted<Field>& field) { return field->declaration.unchecked_field_id; }
inline jmethodID jvm_id(const Permitted<Method>& method) { return method->declaration.unchecked_method_id; }

enum class Dispatch : bool { kVirtual, kNonvirtual };

// What needs permission, besides the use of a Field or a Method.
struct Invocation {
  jobject receiver;  // Null for a static method.
  Dispatch dispatch;
};
struct Allocation {  // Making an object without running its class's constructor.
  const JavaClass& type;
};
struct NativeBinding {
  const JavaClass& type;
};
struct Locking {
  jobject object;
};
struct ClassDefinition {
  jobject loader;
};

// Thread-safe. Whatever takes a JNIEnv may run Java code, and the `permit` and `require` functions throw Fault.
//
// An owner class is one that loaded the library or declares its native methods.
class AccessControl {
 public:
  AccessControl(const SandboxClass& code, Authority& authority, Delegate& delegate);

  void add_owner_class(JNIEnv* env, const JavaClass& owner);

  // For FindClass where there is no native method to go by: the oldest owner class that is still loaded, or null.
  LocalReference first_owner_class(JNIEnv* env);
  [[nodiscard]] bool is_owner_class(const JavaClass& type);
  [[nodiscard]] bool has_owners_in_many_loaders() const { return has_owners_in_many_loaders_; }

  void forget(const ClassSet& unloaded);

  // Notes that the sandbox holds an object of this class.
  void add_held_class(JNIEnv* env, const JavaClass& type);

  [[nodiscard]] bool may_initialize(JNIEnv* env, const JavaClass& type);

  [[nodiscard]] bool is_in_file(const std::string& name) const;  // As a C string.

  // `looked_up_in` declares or inherits the member.
  void decide(JNIEnv* env, Member& member, const JavaClass& looked_up_in);

  // Nearly every use was decided at the look-up. So these two take the Call, and ask it for Java only if they must.
  template <typename Id>
  [[gnu::always_inline]] Permitted<Unsealed<Id>> permit(auto& call, Unsealed<Id> member) {
    const Access access = member->access;
    if (access == Access::kNone || (access == Access::kGranted && call.wants_requests())) [[unlikely]] {
      require(call.java(), *member);
    }
    return Permitted(member);
  }
  [[gnu::always_inline]] Permitted<Invocation> permit(auto& call, const Permitted<Method>& method,
                                                      const Invocation& invocation) {
    if (method->access < Access::kListed) {
      require_receiver(call.java(), *method, invocation.receiver);
    }
    if (invocation.dispatch == Dispatch::kNonvirtual && method->declaration.is_virtual()) {
      require_nonvirtual(call.java(), *method, invocation.receiver);
    }
    return Permitted(invocation);
  }

  Permitted<Method> permit_throwing(JNIEnv* env, Method constructor);
  Permitted<Allocation> permit_allocation(JNIEnv* env, const JavaClass& type);
  Permitted<NativeBinding> permit_binding(JNIEnv* env, const JavaClass& type);  // By RegisterNatives.
  Permitted<Locking> permit_locking(JNIEnv* env, const Object& object);
  Permitted<ClassDefinition> permit_class_definition(JNIEnv* env, jobject loader);

  // For binding by a Java_ symbol, which the agent does.
  void require_exporting(JNIEnv* env, const JavaClass& type);

  // For each object that the sandbox creates.
  void note_made(JNIEnv* env, jobject object, const JavaClass& type);

 private:
  void require(JNIEnv* env, Member& member);
  void require_receiver(JNIEnv* env, Member& method, jobject receiver);
  void require_nonvirtual(JNIEnv* env, Member& method, jobject receiver);
  void require_grant(JNIEnv* env, const std::string& class_name, std::string_view member_name,
                     std::string_view why = "");
  void learn_or_deny(const std::string& full_name, std::string_view why);
  [[nodiscard]] bool is_named(const std::string& name);
  void consult_java(JNIEnv* env, const std::string& full_name);
  [[nodiscard]] bool is_class_named(const JavaClass& type);
  [[nodiscard]] bool shares_loader_with_owner(JNIEnv* env, const JavaClass& type);
  [[nodiscard]] bool is_own(JNIEnv* env, const JavaClass& type);
  [[nodiscard]] bool is_own_and_known(JNIEnv* env, const JavaClass& type);
  [[nodiscard]] bool is_granted(const std::string& class_name, std::string_view member_name) const;
  [[nodiscard]] bool is_granted(JNIEnv* env, const Declaration& member) const;
  [[nodiscard]] Access access_to(JNIEnv* env, const Declaration& member, const JavaClass& looked_up_in);

  const SandboxClass& code_;
  Authority& authority_;
  Delegate& delegate_;
  const bool is_strict_;
  const std::unordered_set<std::string> granted_classes_;
  const std::unordered_set<std::string> granted_members_;
  std::atomic<bool> has_marked_objects_ = false;
  std::atomic<bool> has_owners_in_many_loaders_ = false;

  std::mutex mutex_;  // Never held while Java runs.
  std::vector<std::pair<const JavaClass*, const Origin*>> owner_classes_;
  ClassSet known_classes_;  // The owner classes, and the types of objects held.
  std::unordered_map<std::string, bool> is_named_;
  std::unordered_map<const JavaClass*, bool> has_handed_only_methods_;
};

}  // namespace cheri_jni::boundary
