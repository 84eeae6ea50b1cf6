// Which Java members one sandbox class may use. Unless its policy is strict, it reaches without a grant:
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
#include "libcheri-jni/compartment.h"
#include "libcheri-jni/policy/authority.h"

namespace cheri_jni::boundary {

// Thread-safe. Whatever takes a JNIEnv may run Java code, and the `require` functions throw Fault.
class AccessControl {
 public:
  AccessControl(const SandboxClass& code, Authority& authority, Delegate& delegate);

  void add_owner_class(JNIEnv* env, const JavaClass& home);

  // For FindClass where there is no native method to go by: the oldest home that is still loaded, or null.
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

  void require(JNIEnv* env, Member& member);  // Needed for Access::kNone, and for kGranted if Java wants requests.
  void require_receiver(JNIEnv* env, Member& method, jobject receiver);  // Needed below Access::kListed.
  void require_nonvirtual(JNIEnv* env, Member& method, jobject receiver);
  void require_throwing(JNIEnv* env, Member& constructor);
  void require_allocation(JNIEnv* env, const JavaClass& type);
  void require_binding(JNIEnv* env, const JavaClass& type);    // By RegisterNatives.
  void require_exporting(JNIEnv* env, const JavaClass& type);  // By a Java_ symbol.
  void require_class_lock(JNIEnv* env, const JavaClass& type);
  void require_grant(JNIEnv* env, const std::string& class_name, std::string_view member_name,
                     std::string_view why = "");

  // For each object that the sandbox creates.
  void note_made(JNIEnv* env, jobject object, const JavaClass& type);

 private:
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
  ClassSet known_classes_;  // Homes, and the types of objects held.
  std::unordered_map<std::string, bool> is_named_;
  std::unordered_map<const JavaClass*, bool> has_handed_only_methods_;
};

}  // namespace cheri_jni::boundary
