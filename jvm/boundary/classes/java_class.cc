#include "jvm/boundary/classes/java_class.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <span>

#include "jvm/jdk/classes.h"
#include "jvm/jdk/jni_support.h"

namespace cheri_jni::boundary {
namespace {

std::mutex class_tag_mutex;
[[clang::no_destroy]] std::vector<const JavaClass*> unloadable_classes;  // Under that lock.

// Threads may race to compute a value: the first to finish wins.
template <typename T>
const T& publish_once(std::atomic<const T*>& place, T value) {
  auto candidate = std::make_unique<const T>(std::move(value));
  const T* winner = nullptr;
  return place.compare_exchange_strong(winner, candidate.get()) ? *candidate.release() : *winner;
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

JavaClass::JavaClass(JNIEnv* env, jclass type) {
  char* descriptor = nullptr;
  check_jvmti(jvm.jvmti->GetClassSignature(type, &descriptor, nullptr));
  descriptor_ = take_jvmti_string(descriptor);
  name_ = source_name(descriptor_);
  check_jvmti(jvm.jvmti->GetClassModifiers(type, &modifiers_));
  if (const LocalReference parent{env, env->GetSuperclass(type)}) {
    superclass_ = &of(env, parent.as_class());
  }
  const LocalReference loader = jdk::loader_of(env, type);
  is_in_jdk_ = !loader || env->IsSameObject(loader.get(), jdk::classes.platform_loader);
  const bool is_permanent = !is_hidden() && (is_in_jdk_ || env->IsSameObject(loader.get(), jdk::classes.system_loader));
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
  if (!is_initialized_ && (jdk::status_of(pin(env).type) & JVMTI_CLASS_STATUS_INITIALIZED) != 0) {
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
    jdk::initialize_class(env, jdk::loader_of(env, pin(env).type).get(), binary_name(descriptor_));
  }
}

LocalReference JavaClass::load(JNIEnv* env, const std::string& binary_name) const {
  return jdk::load_class(env, jdk::loader_of(env, pin(env).type).get(), binary_name);
}

const Origin& JavaClass::origin(JNIEnv* env) const {
  if (const Origin* known = origin_.load(std::memory_order_acquire)) {
    return *known;
  }
  if (is_in_jdk_ || is_array()) {
    return publish_once(origin_, Origin{});
  }
  const PinnedClass pinned = pin(env);
  std::string location = jdk::code_location(env, pinned.type);
  if (location.empty()) {
    // A loader that does not say where its classes come from: the package is the nearest thing to a jar.
    const std::size_t slash = descriptor_.rfind('/');
    location = text("package ", descriptor_.substr(0, slash == std::string::npos ? 0 : slash));
  }
  return publish_once(origin_, Origin{loader_number(jdk::loader_of(env, pinned.type).get()), std::move(location)});
}

const JavaClass::Contents& JavaClass::contents(JNIEnv* env) const {
  if (const Contents* known = contents_.load(std::memory_order_acquire)) {
    return *known;
  }
  const PinnedClass pinned = pin(env);
  jdk::link_class(env, pinned.type);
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
    inherit(superclass_ != nullptr ? *superclass_ : of(env, jdk::classes.object));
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
    if (ancestor == this || !ancestor->is(kInterface) || found->is_field()) {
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
      kind_(object_kind_of(descriptor)),
      admits_any_object_(descriptor == "Ljava/lang/Object;"),
      descriptor_(descriptor) {}

const JavaClass& DeclaredType::resolve(JNIEnv* env, const JavaClass& user) const {
  const JavaClass& found = JavaClass::of(env, user.load(env, binary_name(descriptor_)).as_class());
  resolved_.store(&found, std::memory_order_release);
  return found;
}

}  // namespace cheri_jni::boundary
