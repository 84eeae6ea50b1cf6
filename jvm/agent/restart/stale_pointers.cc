#include "jvm/agent/restart/stale_pointers.h"

#include <algorithm>
#include <span>

#include "jvm/agent/restart/loaded_classes.h"

namespace cheri_jni::agent {
namespace {

Word if_stale(SandboxInstance& instance, Word value) {
  return instance.engine().classify(value) == Address::kStale && !instance.pointers->find(value) ? value : 0;
}

}  // namespace

void PointerFields::add(JNIEnv* env, jobject holder, jfieldID field) {
  jclass declaring = nullptr;
  check_jvmti(jvm.jvmti->GetFieldDeclaringClass(LocalReference(env, env->GetObjectClass(holder)).as_class(), field,
                                                &declaring));
  const LocalReference type(env, declaring);
  const std::lock_guard lock(mutex_);
  const auto is_it = [&](const Field& known) {
    return known.id == field && env->IsSameObject(known.type.get(), declaring);
  };
  if (count_ < fields_.size() && std::ranges::none_of(std::span(fields_).first(count_), is_it)) {
    fields_[count_] = {GlobalReference(env, declaring, Strength::kWeak), field};
    ++count_;
  }
}

Word PointerFields::find_in(JNIEnv* env, SandboxInstance& instance, jobject object) const {
  for (const Field& field : std::span(fields_).first(object == nullptr ? 0 : count_.load())) {
    const LocalReference type(env, env->NewLocalRef(field.type.get()));
    if (const Word stale = type && env->IsInstanceOf(object, type.as_class())
                               ? if_stale(instance, env->GetLongField(object, field.id))
                               : 0) {
      return stale;
    }
  }
  return 0;
}

// A method that only writes such a field, to open its object again, must not be refused. So it matters whether the
// method has been seen to read one. If it has never run, as is common for one that closes, it may read any of its
// receiver's.
Word PointerFields::find_stale(JNIEnv* env, SandboxInstance& instance, const BoundMethod& method,
                               CallArguments& arguments) const {
  constexpr jsize kMostElements = 32;
  const bool is_new = method.habits.calls_watched == 0;
  const bool may_read = is_new || method.habits.reads_pointers;
  Word stale = 0;
  if (jobject receiver = arguments.object(CallArguments::kReceiver); may_read && !method.declaration().is_static) {
    stale = find_in(env, instance, receiver);
    for (const auto [id, type] : is_new ? layout_of(env, receiver).fields : std::vector<ObjectLayout::Field>()) {
      stale = stale == 0 && type == 'J' ? if_stale(instance, env->GetLongField(receiver, id)) : stale;
    }
  }
  for (const Parameter& parameter : method.declaration().references) {
    jobject object = count_ == 0 ? nullptr : arguments.object(parameter);
    if (object != nullptr && parameter.kind == boundary::ObjectKind::kObjectArray) {
      auto* array = static_cast<jobjectArray>(object);
      for (jsize index = std::min(env->GetArrayLength(array), kMostElements); stale == 0 && index-- > 0;) {
        stale = find_in(env, instance, LocalReference(env, env->GetObjectArrayElement(array, index)).get());
      }
    } else if (stale == 0 && may_read && parameter.kind == boundary::ObjectKind::kUnknown) {
      stale = find_in(env, instance, object);
    }
  }
  return stale;
}

}  // namespace cheri_jni::agent
