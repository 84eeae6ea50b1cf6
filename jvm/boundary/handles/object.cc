#include "jvm/boundary/handles/object.h"

#include "jvm/jdk/classes.h"
#include "jvm/jdk/jni_support.h"

namespace cheri_jni::boundary {
namespace {

jclass class_for(ObjectKind kind) {
  switch (kind) {
    case ObjectKind::kString:
      return jdk::classes.string;
    case ObjectKind::kClass:
      return jdk::classes.class_class;
    case ObjectKind::kObjectArray:
      return jdk::classes.arrays[static_cast<int>(Type::kObject)];
    default:
      return jdk::classes.arrays[static_cast<int>(element_of(kind))];
  }
}

}  // namespace

// The collector may clear a weak reference between a check and a use, so one is never passed on as it is.
Object::Object(JNIEnv* env, PinnedGlobal global)
    : env_(env), object_(global->reference.get()), facts_(&global->facts), global_(std::move(global)) {
  if (global_->reference.is_weak()) {
    strengthened_ = LocalReference(env, env->NewLocalRef(object_));
    object_ = strengthened_.get();
  }
}

std::string Object::class_name() const { return JavaClass::of_object(env_, object_).name(); }

bool Object::find_if(ObjectKind kind) const {
  if (facts_->kind != ObjectKind::kUnknown || !env_->IsInstanceOf(object_, class_for(kind))) {
    return false;
  }
  facts_->kind = kind;
  return true;
}

bool Object::find_if_instance_of(const JavaClass& type) const {
  if (const JavaClass* known = facts_->instance_of; known != nullptr && known->is_subtype_of(type)) {
    return true;
  }
  if (!env_->IsInstanceOf(object_, type.pin(env_).type)) {
    return false;
  }
  facts_->instance_of = &type;
  return true;
}

jobject Object::as_instance_of(const JavaClass& type) const {
  if (!is_instance_of(type)) {
    fail_as_not(type.name());
  }
  return object_;
}

jobject Object::as_instance_of(const std::string& jdk_class_name) const {
  if (!JavaClass::of_object(env_, object_).extends(jdk_class_name)) {
    fail_as_not(jdk_class_name);
  }
  return object_;
}

jthrowable Object::as_throwable() const {
  if (!env_->IsInstanceOf(object_, jdk::classes.throwable)) {
    fail_as_not("java.lang.Throwable");
  }
  return static_cast<jthrowable>(object_);
}

const JavaClass& Object::denoted_type() const {
  if (facts_->denotes == nullptr) {
    facts_->denotes = &JavaClass::of(env_, as_class());
  }
  return *facts_->denotes;
}

const JavaClass& Object::denoted_class() const {
  const JavaClass& type = denoted_type();
  if (type.is_primitive()) {
    fail(Reason::kTypeMismatch, "expected a class, but got the primitive type ", type.name());
  }
  return type;
}

ObjectKind Object::find_array_kind() const {
  for (const Type element : {Type::kByte, Type::kObject, Type::kInt, Type::kLong, Type::kFloat, Type::kDouble,
                             Type::kChar, Type::kShort, Type::kBoolean}) {
    if (find_if(array_of(element))) {
      return array_of(element);
    }
  }
  fail_as_not("an array");
}

void Object::fail_as_not(ObjectKind kind) const { fail_as_not(JavaClass::of(env_, class_for(kind)).name()); }

void Object::fail_as_not(const std::string& expected) const {
  fail(Reason::kTypeMismatch, "expected ", expected, ", but got ", printable(class_name()));
}

}  // namespace cheri_jni::boundary
