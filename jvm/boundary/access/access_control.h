// Which Java members one sandbox class may use. Unless its policy is strict, it may use without a grant:
//
//   - a member whose name is in the library's file, if its class is the library's own or is named there too;
//   - less of another jar's class that is only mentioned: see `access_to_application`;
//   - an instance method that Java passed to a native method, as a reflected Method;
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

#include "jvm/boundary/access/library_classes.h"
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

enum class ChosenBy : bool { kSandbox, kJava };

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
class AccessControl {
 public:
  AccessControl(const SandboxClass& code, Authority& authority, Delegate& delegate);

  // These are LibraryClasses'. FindClass goes by the first owner where there is no native method to go by.
  void add_owner_class(JNIEnv* env, const JavaClass& owner) { classes_.add_owner(env, owner); }
  void add_held_class(JNIEnv* env, const JavaClass& type) { classes_.add_held(env, type); }
  void add_found_class(JNIEnv* env, const JavaClass& type) { classes_.add_found(env, type); }
  [[nodiscard]] bool has_found_class(const JavaClass& type) { return classes_.was_found(type); }
  LocalReference first_owner_class(JNIEnv* env) { return classes_.first_owner(env); }
  [[nodiscard]] bool is_owner_class(const JavaClass& type) { return classes_.is_owner(type); }
  [[nodiscard]] bool has_owners_in_many_loaders() const { return classes_.has_owners_in_many_loaders(); }

  void forget(const ClassSet& unloaded);

  [[nodiscard]] bool may_initialize(JNIEnv* env, const JavaClass& type);

  [[nodiscard]] bool is_in_file(const std::string& name) const;  // As a C string.

  // `looked_up_in` declares or inherits the member.
  void decide(JNIEnv* env, Member& member, const JavaClass& looked_up_in);

  // For a member whose reflected object is an argument of the native method.
  void accept_callback(Member& member) const;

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
  Permitted<NativeBinding> permit_binding(JNIEnv* env, const JavaClass& type, ChosenBy chooser);  // RegisterNatives.
  Permitted<Locking> permit_locking(JNIEnv* env, const Object& object);
  Permitted<ClassDefinition> permit_class_definition(JNIEnv* env, jobject loader);

  // For binding by a Java_ symbol, which the agent does.
  [[nodiscard]] Permitted<NativeBinding> permit_exporting(JNIEnv* env, const JavaClass& type);

  // What a permitted member needs besides, if its access is kChecked or it is the JDK's field: to be written, to give
  // the sandbox a system property, and to be made a reflected object.
  // The first may give a lock, which is to be held until the field is written.
  [[nodiscard]] std::unique_lock<std::mutex> require_write(JNIEnv* env, Member& field, jobject receiver, jvalue value);
  void require_property(JNIEnv* env, const Member& getter, const jvalue* arguments, jobject result);
  void require_reflection(JNIEnv* env, const Member& member);

  // For each object that the sandbox creates.
  void note_made(JNIEnv* env, jobject object, const JavaClass& type);

 private:
  void require(JNIEnv* env, Member& member);
  void require_receiver(JNIEnv* env, Member& method, jobject receiver);
  void require_nonvirtual(JNIEnv* env, Member& method, jobject receiver);
  std::unique_lock<std::mutex> require_descriptor(JNIEnv* env, const Declaration& field, jobject receiver, int after);
  void require_grant(JNIEnv* env, const JavaClass& type, std::string_view member_name, std::string_view why = "");
  void learn_or_deny(JNIEnv* env, const JavaClass& type, std::string_view member_name, std::string_view why);
  [[nodiscard]] bool is_granted_or_learned(JNIEnv* env, const JavaClass& type, std::string_view member_name);
  void consult_java(JNIEnv* env, const std::string& full_name);
  [[nodiscard]] bool is_known(JNIEnv* env, const JavaClass& type);
  [[nodiscard]] bool is_granted(JNIEnv* env, const JavaClass& type, std::string_view member_name) const;
  [[nodiscard]] bool is_granted(JNIEnv* env, const Declaration& member) const;
  [[nodiscard]] Access access_to(JNIEnv* env, const Declaration& member, const JavaClass& looked_up_in);
  [[nodiscard]] Access access_to_jdk(const Declaration& member);
  [[nodiscard]] Access access_to_application(JNIEnv* env, const Declaration& member, const JavaClass& looked_up_in);

  const SandboxClass& code_;
  Authority& authority_;
  Delegate& delegate_;
  const bool is_strict_;
  const std::unordered_set<std::string> granted_classes_;
  const std::unordered_set<std::string> granted_members_;
  const bool has_grants_for_generated_classes_;
  LibraryClasses classes_;
  std::atomic<bool> has_marked_objects_ = false;

  std::mutex descriptor_mutex_;  // Or two threads could both take one number out of a FileDescriptor.

  std::mutex mutex_;  // Never held while Java runs.
  std::unordered_map<const JavaClass*, bool> has_handed_only_methods_;
};

}  // namespace cheri_jni::boundary
