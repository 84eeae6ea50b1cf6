#include "jvm/boundary/java_class.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <span>

#include "jvm/boundary/failure.h"
#include "jvm/boundary/jvm.h"

namespace cheri_jni::boundary {
namespace {

// Where the JDK has a private member that asks no SecurityManager, that is the one used.
struct ClassMembers {
  jmethodID for_name;
  jmethodID declared_constructors;
  jmethodID protection_domain_method;  // One of these two is null.
  jfieldID protection_domain_field;
} class_members;

std::mutex class_tag_mutex;
[[clang::no_destroy]] std::vector<const JavaClass*> unloadable_classes;  // Under that lock.

// Threads may race to compute a value: the first to finish wins.
template <typename T>
const T& publish_once(std::atomic<const T*>& place, T value) {
  auto candidate = std::make_unique<const T>(std::move(value));
  const T* winner = nullptr;
  return place.compare_exchange_strong(winner, candidate.get()) ? *candidate.release() : *winner;
}

// An array that JVMTI allocates.
template <typename T>
struct JvmtiArray {
  JvmtiArray() = default;
  JvmtiArray(const JvmtiArray&) = delete;
  ~JvmtiArray() { jvm.jvmti->Deallocate(reinterpret_cast<unsigned char*>(data)); }
  [[nodiscard]] std::span<T> items() const { return {data, static_cast<std::size_t>(count)}; }

  T* data = nullptr;
  jint count = 0;
};

LocalReference loader_of(JNIEnv* env, jclass type) {
  jobject loader = nullptr;
  check_jvmti(jvm.jvmti->GetClassLoader(type, &loader));
  return {env, loader};
}

jint status_of(jclass type) {
  jint status = 0;
  check_jvmti(jvm.jvmti->GetClassStatus(type, &status));
  return status;
}

// JVMTI lists the members of linked classes only. Reflection links a class without initialising it.
void link_class(JNIEnv* env, jclass type) {
  constexpr jint kLinked = JVMTI_CLASS_STATUS_PREPARED | JVMTI_CLASS_STATUS_ARRAY | JVMTI_CLASS_STATUS_PRIMITIVE;
  if ((status_of(type) & kLinked) != 0) {
    return;
  }
  const LocalReference unused(env, env->CallObjectMethod(type, class_members.declared_constructors, JNI_TRUE));
  if (env->ExceptionCheck() && (status_of(type) & kLinked) == 0) {
    throw JavaThrew{};
  }
  env->ExceptionClear();  // A constructor's parameter names a missing class, which is no concern of ours.
}

std::vector<Declaration> list_declarations(const JavaClass& owner, jclass type) {
  std::vector<Declaration> list;
  char* name = nullptr;
  char* descriptor = nullptr;
  jint modifiers = 0;
  JvmtiArray<jmethodID> methods;
  check_jvmti(jvm.jvmti->GetClassMethods(type, &methods.count, &methods.data));
  for (jmethodID method : methods.items()) {
    check_jvmti(jvm.jvmti->GetMethodModifiers(method, &modifiers));
    check_jvmti(jvm.jvmti->GetMethodName(method, &name, &descriptor, nullptr));
    list.push_back({&owner, take_jvmti_string(name), take_jvmti_string(descriptor), modifiers, method, nullptr});
  }
  JvmtiArray<jfieldID> fields;
  check_jvmti(jvm.jvmti->GetClassFields(type, &fields.count, &fields.data));
  for (jfieldID field : fields.items()) {
    check_jvmti(jvm.jvmti->GetFieldModifiers(type, field, &modifiers));
    check_jvmti(jvm.jvmti->GetFieldName(type, field, &name, &descriptor, nullptr));
    list.push_back({&owner, take_jvmti_string(name), take_jvmti_string(descriptor), modifiers, nullptr, field});
  }
  std::sort(list.begin(), list.end(), [](const Declaration& a, const Declaration& b) { return a.name < b.name; });
  return list;
}

LocalReference call_getter(JNIEnv* env, const LocalReference& object, const char* name, const char* descriptor) {
  if (!object) {
    return {};
  }
  const LocalReference type(env, env->GetObjectClass(object.get()));
  jmethodID getter = env->GetMethodID(type.as_class(), name, descriptor);
  check_exception(env);
  LocalReference result(env, env->CallObjectMethod(object.get(), getter));
  check_exception(env);
  return result;
}

std::string code_location(JNIEnv* env, jclass type) {
  const LocalReference domain(env, class_members.protection_domain_field != nullptr
                                       ? env->GetObjectField(type, class_members.protection_domain_field)
                                       : env->CallObjectMethod(type, class_members.protection_domain_method));
  check_exception(env);
  const LocalReference source = call_getter(env, domain, "getCodeSource", "()Ljava/security/CodeSource;");
  const LocalReference location = call_getter(env, source, "getLocation", "()Ljava/net/URL;");
  const LocalReference spelling = call_getter(env, location, "toString", "()Ljava/lang/String;");
  return spelling ? to_modified_utf8(env, spelling.get()) : "";
}

// A class loader's tag is a serial number.
jlong loader_number(jobject loader) {
  static jlong last = 0;
  const std::lock_guard lock(class_tag_mutex);
  jlong tag = 0;
  check_jvmti(jvm.jvmti->GetTag(loader, &tag));
  if (tag <= 0) {
    tag = ++last;
    check_jvmti(jvm.jvmti->SetTag(loader, tag));
  }
  return tag;
}

}  // namespace

std::string Declaration::full_name() const { return text(owner->name(), '.', name); }

void JavaClass::prepare(JNIEnv* env) {
  class_members.for_name = env->GetStaticMethodID(
      jvm.class_class, "forName0", "(Ljava/lang/String;ZLjava/lang/ClassLoader;Ljava/lang/Class;)Ljava/lang/Class;");
  if (class_members.for_name == nullptr) {
    env->ExceptionClear();
    class_members.for_name = env->GetStaticMethodID(jvm.class_class, "forName",
                                                    "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;");
    env->ExceptionClear();
  }
  class_members.declared_constructors =
      find_optional_method(env, jvm.class_class, "getDeclaredConstructors0", "(Z)[Ljava/lang/reflect/Constructor;");
  class_members.protection_domain_method =
      find_optional_method(env, jvm.class_class, "getProtectionDomain0", "()Ljava/security/ProtectionDomain;");
  if (class_members.protection_domain_method == nullptr) {
    class_members.protection_domain_field =
        find_optional_field(env, jvm.class_class, "protectionDomain", "Ljava/security/ProtectionDomain;");
  }
  if (class_members.for_name == nullptr || class_members.declared_constructors == nullptr ||
      (class_members.protection_domain_method == nullptr && class_members.protection_domain_field == nullptr)) {
    throw SetupError("this JDK's java.lang.Class is not one that cheri-jni knows");
  }
}

JavaClass::JavaClass(JNIEnv* env, jclass type) {
  char* descriptor = nullptr;
  check_jvmti(jvm.jvmti->GetClassSignature(type, &descriptor, nullptr));
  descriptor_ = take_jvmti_string(descriptor);
  name_ = source_name(descriptor_);
  check_jvmti(jvm.jvmti->GetClassModifiers(type, &modifiers_));
  if (const LocalReference parent{env, env->GetSuperclass(type)}) {
    superclass_ = &of(env, parent.as_class());
  }
  const LocalReference loader = loader_of(env, type);
  is_in_jdk_ = !loader || env->IsSameObject(loader.get(), jvm.platform_loader);
  const bool is_permanent = !is_hidden() && (is_in_jdk_ || env->IsSameObject(loader.get(), jvm.system_loader));
  reference_ = GlobalReference(env, type, is_permanent ? Strength::kStrong : Strength::kWeak);
}

JavaClass::~JavaClass() {
  delete contents_.load();
  delete origin_.load();
}

// A class goes no later than those that it refers to. So once a whole pass finds none, all that refer to those found
// have been found too.
ClassSet JavaClass::take_unloaded(JNIEnv* env) {
  ClassSet unloaded;
  const auto take = [&](const JavaClass* type) {
    return type->reference_.is_collected(env) && unloaded.insert(type).second;
  };
  const std::lock_guard lock(class_tag_mutex);
  while (std::erase_if(unloadable_classes, take) != 0) {
  }
  return unloaded;
}

// A class's tag is its JavaClass.
const JavaClass& JavaClass::of(JNIEnv* env, jclass type) {
  jlong tag = 0;
  check_jvmti(jvm.jvmti->GetTag(type, &tag));
  if (tag == 0) {
    std::unique_ptr<JavaClass> made(new JavaClass(env, type));
    const std::lock_guard lock(class_tag_mutex);
    check_jvmti(jvm.jvmti->GetTag(type, &tag));
    if (tag == 0) {
      check_jvmti(jvm.jvmti->SetTag(type, reinterpret_cast<jlong>(made.get())));
      const JavaClass* record = made.release();
      if (record->reference_.is_weak()) {
        unloadable_classes.push_back(record);
      }
      return *record;
    }
  }
  return *reinterpret_cast<const JavaClass*>(tag);
}

const JavaClass& JavaClass::of_object(JNIEnv* env, jobject object) {
  return of(env, LocalReference(env, env->GetObjectClass(object)).as_class());
}

PinnedClass JavaClass::pin(JNIEnv* env) const {
  if (!reference_.is_weak()) {
    return {static_cast<jclass>(reference_.get()), {}};
  }
  LocalReference strong = find_if_loaded(env);
  if (!strong) {
    fail(Reason::kInvalidHandle, "class ", name_, " has been unloaded");
  }
  jclass type = strong.as_class();
  return {type, std::move(strong)};
}

bool JavaClass::is_initialized(JNIEnv* env) const {
  if (!is_initialized_ && (status_of(pin(env).type) & JVMTI_CLASS_STATUS_INITIALIZED) != 0) {
    is_initialized_ = true;
  }
  return is_initialized_;
}

bool JavaClass::is_subtype_of(const JavaClass& other) const {
  if (const Contents* known = contents_.load(std::memory_order_acquire)) {
    return std::find(known->ancestry.begin(), known->ancestry.end(), &other) != known->ancestry.end();
  }
  return this == &other || (superclass_ != nullptr && superclass_->is_subtype_of(other));
}

bool JavaClass::extends(std::string_view jdk_name) const {
  return (is_in_jdk_ && name_ == jdk_name) || (superclass_ != nullptr && superclass_->extends(jdk_name));
}

// Whoever holds a hidden class has had it initialised or an instance made, and it has no name to be loaded by.
void JavaClass::initialize(JNIEnv* env) const {
  if (is_array() || is_primitive() || is_initialized(env)) {
    return;
  }
  if (is_hidden()) {
    find_optional_method(env, pin(env).type, "hashCode", "()I");
  } else {
    const LocalReference same = for_name(env, binary_name(descriptor_), true);
  }
}

LocalReference JavaClass::load(JNIEnv* env, const std::string& binary_name) const {
  return for_name(env, binary_name, false);
}

LocalReference JavaClass::for_name(JNIEnv* env, const std::string& binary_name, bool initialize) const {
  const LocalReference loader = loader_of(env, pin(env).type);
  const LocalReference name(env, env->NewStringUTF(binary_name.c_str()));
  check_exception(env);
  const jvalue arguments[] = {{.l = name.get()}, {.z = initialize}, {.l = loader.get()}, {.l = nullptr}};
  LocalReference type(env, env->CallStaticObjectMethodA(jvm.class_class, class_members.for_name, arguments));
  check_exception(env);
  return type;
}

const Origin& JavaClass::origin(JNIEnv* env) const {
  if (const Origin* known = origin_.load(std::memory_order_acquire)) {
    return *known;
  }
  if (is_in_jdk_ || is_array()) {
    return publish_once(origin_, Origin{});
  }
  const PinnedClass pinned = pin(env);
  std::string location = code_location(env, pinned.type);
  if (location.empty()) {
    // A loader that does not say where its classes come from: the package is the nearest thing to a jar.
    const std::size_t slash = descriptor_.rfind('/');
    location = text("package ", descriptor_.substr(0, slash == std::string::npos ? 0 : slash));
  }
  return publish_once(origin_, Origin{loader_number(loader_of(env, pinned.type).get()), std::move(location)});
}

const JavaClass::Contents& JavaClass::contents(JNIEnv* env) const {
  if (const Contents* known = contents_.load(std::memory_order_acquire)) {
    return *known;
  }
  const PinnedClass pinned = pin(env);
  link_class(env, pinned.type);
  Contents made{{this}, list_declarations(*this, pinned.type)};
  made.has_initializer =
      std::erase_if(made.declarations, [](const Declaration& each) { return each.name == kInitializerName; }) != 0;
  const auto inherit = [&](const JavaClass& parent) {
    for (const JavaClass* ancestor : parent.ancestry(env)) {
      if (std::find(made.ancestry.begin(), made.ancestry.end(), ancestor) == made.ancestry.end()) {
        made.ancestry.push_back(ancestor);
      }
    }
  };
  if (superclass_ != nullptr || is(kInterface)) {
    inherit(superclass_ != nullptr ? *superclass_ : of(env, jvm.object));
  }
  JvmtiArray<jclass> interfaces;
  check_jvmti(jvm.jvmti->GetImplementedInterfaces(pinned.type, &interfaces.count, &interfaces.data));
  for (jclass interface : interfaces.items()) {
    inherit(of(env, LocalReference(env, interface).as_class()));
  }
  return publish_once(contents_, std::move(made));
}

const std::vector<const JavaClass*>& JavaClass::ancestry(JNIEnv* env) const { return contents(env).ancestry; }

const std::vector<Declaration>& JavaClass::declarations(JNIEnv* env) const { return contents(env).declarations; }

const Declaration* JavaClass::find_declared(JNIEnv* env, std::string_view name, std::string_view descriptor) const {
  const std::vector<Declaration>& list = declarations(env);
  auto candidate =
      std::partition_point(list.begin(), list.end(), [&](const Declaration& each) { return each.name < name; });
  for (; candidate != list.end() && candidate->name == name; ++candidate) {
    if (candidate->descriptor == descriptor) {
      return &*candidate;
    }
  }
  return nullptr;
}

const Declaration* JavaClass::find(JNIEnv* env, std::string_view name, std::string_view descriptor) const {
  if (name == kConstructorName) {
    return find_declared(env, name, descriptor);
  }
  const Declaration* most_specific = nullptr;
  for (const JavaClass* ancestor : ancestry(env)) {
    const Declaration* found = ancestor->find_declared(env, name, descriptor);
    if (found == nullptr) {
      continue;
    }
    if (ancestor == this || !ancestor->is(kInterface) || found->field != nullptr) {
      return found;
    }
    if (found->is_virtual() && (most_specific == nullptr || ancestor->is_subtype_of(*most_specific->owner))) {
      most_specific = found;
    }
  }
  return most_specific;
}

DeclaredType::DeclaredType(std::string_view descriptor)
    : type_(type_of(descriptor)),
      sort_(sort_of(descriptor)),
      admits_any_object_(descriptor == "Ljava/lang/Object;"),
      descriptor_(descriptor) {}

const JavaClass& DeclaredType::resolve(JNIEnv* env, const JavaClass& user) const {
  const JavaClass& found = JavaClass::of(env, user.load(env, binary_name(descriptor_)).as_class());
  resolved_.store(&found, std::memory_order_release);
  return found;
}

}  // namespace cheri_jni::boundary
