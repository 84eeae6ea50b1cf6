// What a class or a member is to one library. This only answers questions: access_control.h draws the conclusions.
//
// An owner class is one that loaded the library or declares its native methods.
#pragma once

#include <jni.h>

#include <atomic>
#include <mutex>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "jvm/boundary/classes/java_class.h"
#include "libcheri-jni/compartment.h"

namespace cheri_jni::boundary {

// Whether the class is neither the JDK's, nor an array, nor ours. An application may put our API in its own jar, and
// Sandboxes.setPolicy must not become usable that way.
bool is_applications(const JavaClass& type);

// Thread-safe. Whatever takes a JNIEnv may run Java code.
class LibraryClasses {
 public:
  explicit LibraryClasses(const SandboxClass& code) : code_(code) {}

  void add_owner(JNIEnv* env, const JavaClass& owner);
  void add_held(JNIEnv* env, const JavaClass& type);   // The sandbox holds an object of this class.
  void add_handed(const JavaClass& type);              // Java passed it the class itself, and it bound its natives.
  void add_found(JNIEnv* env, const JavaClass& type);  // By a name that the sandbox chose.
  void add_looked_up(const Declaration& member);
  void forget(const ClassSet& unloaded);

  LocalReference first_owner(JNIEnv* env);  // The oldest that is still loaded, or null.
  [[nodiscard]] bool is_owner(const JavaClass& type);
  [[nodiscard]] bool has_owners_in_many_loaders() const { return has_owners_in_many_loaders_; }
  [[nodiscard]] bool is_visible_to_owner(JNIEnv* env, const JavaClass& type);
  [[nodiscard]] bool was_handed(const JavaClass& type);
  [[nodiscard]] bool was_found(const JavaClass& type);

  // It is of an owner's jar or class folder, or a loader from there has generated it.
  [[nodiscard]] bool is_own(JNIEnv* env, const JavaClass& type);

  // It is also an owner, named in the library's file, or a type of an object that the sandbox holds.
  [[nodiscard]] bool is_own_and_known(JNIEnv* env, const JavaClass& type);

  // The library's file has its name, with a package. It may be of any jar and loader.
  [[nodiscard]] bool is_named(const JavaClass& type);

  // It is a type in the descriptor of an owner's native method, or in one that the library's file holds.
  [[nodiscard]] bool is_mentioned(const JavaClass& type);

  [[nodiscard]] bool has_name_of(const Declaration& member);
  [[nodiscard]] bool has_descriptor_of(const Declaration& member) { return has_text(member.descriptor); }

 private:
  enum class Found : std::uint8_t { kNo, kPacked, kAsString };

  [[nodiscard]] Found find_in_file(const std::string& wanted);
  [[nodiscard]] bool has_text(const std::string& wanted) { return find_in_file(wanted) != Found::kNo; }
  [[nodiscard]] bool has_name_of(const JavaClass& type, bool allows_any_prefix);
  [[nodiscard]] bool is_from_owners_jar(JNIEnv* env, const JavaClass& type);
  void mention_types_of(const Declaration& member);

  const SandboxClass& code_;
  std::atomic<bool> has_owners_in_many_loaders_ = false;

  std::mutex mutex_;  // Never held while Java runs.
  std::vector<std::pair<const JavaClass*, const Origin*>> owners_;
  ClassSet known_;  // The owners, and the types of objects held.
  ClassSet handed_;
  ClassSet found_;

  // These hold only names of real classes and members, so they are bounded.
  std::unordered_set<std::string> mentioned_;
  std::unordered_map<std::string, Found> in_file_;
};

}  // namespace cheri_jni::boundary
