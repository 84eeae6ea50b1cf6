// What the boundary knows of a Java class. JNI's own look-ups initialise a class, and so run its code; these do not.
#pragma once

#include <jni.h>

#include <atomic>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "jvm/boundary/classes/descriptor.h"
#include "jvm/jdk/jni_support.h"

namespace cheri_jni::boundary {

class JavaClass;

// Access flags, as in a class file.
inline constexpr jint kPublic = 0x1;
inline constexpr jint kPrivate = 0x2;
inline constexpr jint kProtected = 0x4;
inline constexpr jint kStatic = 0x8;
inline constexpr jint kFinal = 0x10;
inline constexpr jint kNative = 0x100;
inline constexpr jint kInterface = 0x200;
inline constexpr jint kAbstract = 0x400;

inline constexpr std::string_view kConstructorName = "<init>";
inline constexpr std::string_view kInitializerName = "<clinit>";

// A field or a method. It lives as long as its JavaClass.
struct Declaration {
  const JavaClass* owner;
  std::string name;
  std::string descriptor;
  jint modifiers;

  // One of these is null. A member that a sandbox chose is used through `jvm_id`, which takes proof of permission.
  jmethodID unchecked_method_id;
  jfieldID unchecked_field_id;

  [[nodiscard]] bool is_method() const { return unchecked_method_id != nullptr; }
  [[nodiscard]] bool is_field() const { return !is_method(); }
  [[nodiscard]] bool is(jint modifier) const { return (modifiers & modifier) != 0; }
  [[nodiscard]] bool is_constructor() const { return name == kConstructorName; }
  [[nodiscard]] bool is_virtual() const { return is_method() && !is(kStatic | kPrivate) && !is_constructor(); }
  [[nodiscard]] std::string full_name() const;  // As in a policy: "java.lang.System.getenv".
};

// Keeps a class from being unloaded while it is in use.
struct PinnedClass {
  jclass type;
  LocalReference pin;
};

// Equal for two classes if one loader took both from one jar or class folder. All zero for the JDK's.
struct Origin {
  jlong loader = 0;
  std::string location;

  bool operator==(const Origin&) const = default;
  [[nodiscard]] bool is_jar_or_folder() const { return !location.starts_with("package "); }  // See JavaClass::origin.
};

using ClassSet = std::unordered_set<const JavaClass*>;

// One for each class, made when first needed, so that its address names the class. It does not keep the class alive,
// and is freed some time after the class is unloaded: see MemberScope. Thread-safe. Whatever takes a JNIEnv wants no
// exception pending.
class JavaClass {
 public:
  JavaClass(const JavaClass&) = delete;
  ~JavaClass();

  // Hands over the records of unloaded classes. No record that stays refers to one of them.
  static ClassSet take_unloaded(JNIEnv* env);

  // These run no Java code.
  static const JavaClass& of(JNIEnv* env, jclass type);
  static const JavaClass& of_object(JNIEnv* env, jobject object);
  [[nodiscard]] PinnedClass pin(JNIEnv* env) const;  // Throws Fault if the class has been unloaded.
  [[nodiscard]] LocalReference find_if_loaded(JNIEnv* env) const { return {env, env->NewLocalRef(reference_.get())}; }
  [[nodiscard]] bool is_initialized(JNIEnv* env) const;
  [[nodiscard]] bool is_subtype_of(const JavaClass& other) const;  // By `extends` and `implements` alone.
  [[nodiscard]] bool extends(std::string_view jdk_name) const;

  [[nodiscard]] const std::string& descriptor() const { return descriptor_; }
  [[nodiscard]] const std::string& name() const { return name_; }  // As "java.lang.String[]".
  [[nodiscard]] const JavaClass* superclass() const { return superclass_; }
  [[nodiscard]] bool is(jint modifier) const { return (modifiers_ & modifier) != 0; }
  [[nodiscard]] bool is_primitive() const { return descriptor_.size() == 1; }
  [[nodiscard]] bool is_array() const { return descriptor_.front() == '['; }
  [[nodiscard]] bool is_hidden() const { return descriptor_.find('.') != std::string::npos; }
  [[nodiscard]] bool is_in_jdk() const { return is_in_jdk_; }

  // The rest may run Java code, and throw JavaThrew.
  void initialize(JNIEnv* env) const;

  // Loads a class as this one's code would, but does not initialise it. Gives a local reference.
  [[nodiscard]] LocalReference load(JNIEnv* env, const std::string& binary_name) const;

  [[nodiscard]] const Origin& origin(JNIEnv* env) const;

  // This class, its superclasses, then all their interfaces.
  [[nodiscard]] const std::vector<const JavaClass*>& ancestry(JNIEnv* env) const;
  [[nodiscard]] const std::vector<Declaration>& declarations(JNIEnv* env) const;
  [[nodiscard]] bool has_initializer(JNIEnv* env) const { return contents(env).has_initializer; }

  // These give null if there is none. `find` also searches what the class inherits, as the JVM does.
  [[nodiscard]] const Declaration* find_declared(JNIEnv* env, std::string_view name, std::string_view descriptor) const;
  [[nodiscard]] const Declaration* find(JNIEnv* env, std::string_view name, std::string_view descriptor) const;

 private:
  struct Contents {
    std::vector<const JavaClass*> ancestry;
    std::vector<Declaration> declarations;  // Sorted by name.
    bool has_initializer = false;
  };

  JavaClass(JNIEnv* env, jclass type);
  [[nodiscard]] const Contents& contents(JNIEnv* env) const;

  GlobalReference reference_;  // Strong only if the class can never be unloaded.
  std::string descriptor_;
  std::string name_;
  const JavaClass* superclass_ = nullptr;
  jint modifiers_ = 0;
  bool is_in_jdk_ = false;
  mutable std::atomic<bool> is_initialized_ = false;
  mutable std::atomic<const Contents*> contents_ = nullptr;
  mutable std::atomic<const Origin*> origin_ = nullptr;
};

// The declared type of a field, a parameter or a result.
class DeclaredType {
 public:
  explicit DeclaredType(std::string_view descriptor);
  DeclaredType(const DeclaredType& other) : DeclaredType(other.descriptor_) {}

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] ObjectKind kind() const { return kind_; }
  [[nodiscard]] bool admits_any_object() const { return admits_any_object_; }
  [[nodiscard]] std::string name() const { return source_name(descriptor_); }

  // The class that the code of `user` means by this name. The first may be null; the second may run Java code.
  [[nodiscard]] const JavaClass* resolved() const { return resolved_.load(std::memory_order_acquire); }
  const JavaClass& resolve(JNIEnv* env, const JavaClass& user) const;

 private:
  Type type_;
  ObjectKind kind_;
  bool admits_any_object_;
  std::string descriptor_;
  mutable std::atomic<const JavaClass*> resolved_ = nullptr;
};

}  // namespace cheri_jni::boundary
