// The application's loaded classes, for finding where it keeps a library's numbers. It runs no code of theirs.
#pragma once

#include <jni.h>
#include <jvmti.h>

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jvm/jdk/jni_support.h"

namespace cheri_jni::agent {

struct LoadedClass;

// A method or a field.
struct ClassMember {
  [[nodiscard]] bool is(jint modifier) const { return (modifiers & modifier) != 0; }

  LoadedClass* owner;
  std::string name;
  std::string descriptor;
  jint modifiers;
  jmethodID method;
  jfieldID field;
};

// A class's constant pool, which the JVM has verified.
class ConstantPool {
 public:
  struct Reference {
    std::string_view owner;  // Empty for a dynamic call.
    std::string_view name;
    std::string_view descriptor;
  };

  explicit ConstantPool(jclass type);

  [[nodiscard]] Reference reference(std::size_t index) const;
  [[nodiscard]] std::vector<std::string_view> texts() const;
  [[nodiscard]] std::vector<Reference> fields_with_handles() const;  // As a record's toString uses.
  [[nodiscard]] bool is_negative_number(std::size_t index) const;

 private:
  [[nodiscard]] std::size_t index_at(std::size_t offset) const {
    return bytes_.at(offset) << 8 | bytes_.at(offset + 1);
  }
  [[nodiscard]] std::string_view text_at(std::size_t index) const;

  std::vector<std::uint8_t> bytes_;
  std::vector<std::size_t> starts_;  // By index. An unused one has the end.
};

struct LoadedClass {
  jclass type;  // A local reference.
  std::string name;
  const std::vector<std::uint32_t>* texts;  // The sorted hashes of its pool's.
  bool is_read = false;
  std::deque<ClassMember> members;
  std::vector<LoadedClass*> supertypes;
};

// The classes of those loaders that have linked to one of `libraries`, outside the JDK. It fills the caller's frame
// with local references, and only one exists at a time.
class LoadedClasses {
 public:
  LoadedClasses(JNIEnv* env, std::span<const jclass> libraries);

  LoadedClass* find(jclass type);

  // Whether a class of this name can have run, in any loader.
  [[nodiscard]] bool is_linked(std::string_view name) const {
    return by_name_.contains(name) || others_.contains(name);
  }

  // The first declaration in the class or above it, or null. For a virtual method, the one that it overrides.
  const ClassMember* resolve(const ConstantPool::Reference& reference, LoadedClass& user);
  const ClassMember& overridden(const ClassMember& method);

  // The constructors of the lambdas of `user` that a dynamic call with this descriptor could make.
  std::vector<const ClassMember*> lambdas(const LoadedClass& user, std::string_view descriptor);

  std::vector<LoadedClass*> mentioning(const ClassMember& member);
  std::vector<std::uint8_t> bytecodes(const ClassMember& method);

 private:
  LoadedClass& read(LoadedClass& loaded);
  const ClassMember* declaration(LoadedClass& from, std::string_view name, std::string_view descriptor);

  JNIEnv* env_;
  std::unique_lock<std::mutex> lock_;
  std::deque<LoadedClass> classes_;
  std::map<std::string_view, LoadedClass*> by_name_;
  std::set<std::string, std::less<>> others_;
};

struct ReachableObject {
  jobject object;      // A local reference.
  bool is_being_made;  // Its constructor has yet to finish.
};

// Those of these classes and their subclasses. Stops the JVM's threads.
std::vector<ReachableObject> reachable_objects(JNIEnv* env, std::span<const jclass> types);

// A method, and an index in its bytecode.
using CodePlace = std::pair<jmethodID, jlocation>;

// Where the frames of all threads are. Stops the JVM's threads. Throws Fault or JavaThrew.
std::set<CodePlace> places_of_threads(JNIEnv* env);

bool is_of_jdk(JNIEnv* env, jmethodID method);

// Of a descriptor. A char is taken for text.
inline bool is_integer(std::string_view type) { return type == "I" || type == "J" || type == "S" || type == "B"; }

// From a field with such a descriptor. A static field's holder is its class.
jlong read_integer(JNIEnv* env, jobject holder, jfieldID id, char letter, bool is_static);

// The fields that an object of this class has, and whether any class but Object that it extends is the JDK's.
struct ObjectLayout {
  struct Field {
    jfieldID id;
    char type;  // As in a descriptor.
  };
  std::vector<Field> fields;
  bool extends_jdk = false;
};
ObjectLayout layout_of(JNIEnv* env, jobject object);

}  // namespace cheri_jni::agent
