#include "jvm/agent/restart/kept_object.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <limits>
#include <string_view>
#include <vector>

#include "jvm/agent/reporting/java_calls.h"
#include "jvm/agent/restart/loaded_classes.h"
#include "jvm/boundary/classes/descriptor.h"
#include "jvm/jdk/classes.h"
#include "jvm/jdk/direct_buffer.h"
#include "jvm/jdk/loader_references.h"
#include "libcheri-jni/support/kernel_calls.h"

namespace cheri_jni::agent {
namespace {

constexpr int kDeepestCopy = 2;

bool is_array(JNIEnv* env, jobject object) {
  return std::ranges::any_of(jdk::classes.arrays, [&](jclass type) { return env->IsInstanceOf(object, type); });
}

// Copies arrays, and objects that have no state of the JDK's, with those that they refer to. Gives null once
// `bytes_left` has run out.
jobject copy_of(JNIEnv* env, jobject object, int depth, std::int64_t& bytes_left) {
  if (object == nullptr || depth > kDeepestCopy) {
    return env->NewLocalRef(object);
  }
  const bool is_an_array = is_array(env, object);
  const ObjectLayout layout = is_an_array ? ObjectLayout() : layout_of(env, object);
  if (env->IsInstanceOf(object, jdk::classes.string)) {
    bytes_left -= jlong{sizeof(jchar)} * env->GetStringLength(static_cast<jstring>(object));
  }
  if (layout.extends_jdk) {
    return bytes_left < 0 ? nullptr : env->NewLocalRef(object);
  }
  jlong size = 0;
  check_jvmti(jvm.jvmti->GetObjectSize(object, &size));
  bytes_left -= size;
  if (bytes_left < 0) {
    return nullptr;
  }
  // Beyond the argument itself, identity may matter more than state.
  const auto copy_part = [&](jobject local) {
    const LocalReference part(env, local);
    const bool is_copied = local != nullptr && (is_an_array || is_array(env, local));
    return LocalReference(env, is_copied ? copy_of(env, local, depth + 1, bytes_left) : env->NewLocalRef(local));
  };
  LocalReference copy(env, is_an_array ? env->CallObjectMethod(object, env->GetMethodID(jdk::classes.object, "clone",
                                                                                        "()Ljava/lang/Object;"))
                                       : env->AllocObject(LocalReference(env, env->GetObjectClass(object)).as_class()));
  check_exception(env);
  if (env->IsInstanceOf(object, jdk::classes.arrays[0])) {
    auto* array = static_cast<jobjectArray>(copy.get());
    for (jsize index = 0; index < env->GetArrayLength(array); ++index) {
      env->SetObjectArrayElement(array, index, copy_part(env->GetObjectArrayElement(array, index)).get());
    }
  }
  for (const auto [id, letter] : layout.fields) {
    switch (boundary::type_of({&letter, 1})) {
#define CHERI_JNI_CASE(Name, ...)                                             \
  case boundary::Type::k##Name:                                               \
    env->Set##Name##Field(copy.get(), id, env->Get##Name##Field(object, id)); \
    break;
      CHERI_JNI_EACH_PRIMITIVE(CHERI_JNI_CASE)
#undef CHERI_JNI_CASE
      default:
        env->SetObjectField(copy.get(), id, copy_part(env->GetObjectField(object, id)).get());
    }
  }
  return bytes_left < 0 ? nullptr : copy.release();
}

// Zero if it is too large, or cannot be read. Nothing for any other object.
std::optional<std::size_t> hash_of_buffer(JNIEnv* env, jobject object) {
  constexpr std::size_t kMostBytes = 64 << 10;
  const std::optional<jdk::DirectBuffer> buffer = jdk::DirectBuffer::of(env, object);
  if (buffer && buffer->size() > kMostBytes) {
    return 0;
  }
  try {
    const auto memory = buffer ? buffer->secure(env) : nullptr;
    // A buffer over a file may have lost its pages, so the kernel does the reading.
    std::string bytes(buffer && memory != nullptr ? buffer->size() : 0, '\0');
    if (buffer && !bytes.empty() && read_own_memory(buffer->address(), std::as_writable_bytes(std::span(bytes))) > 0) {
      return std::hash<std::string>()(bytes);
    }
  } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): the call itself reports a buffer that has been freed.
  }
  return buffer ? std::optional<std::size_t>(0) : std::nullopt;
}

// Looks for a class whose loader is neither a given class's nor a parent of that.
class ForeignClassSearch {
 public:
  ForeignClassSearch(JNIEnv* env, jclass own) : env_(env), own_(own) {}

  void look_in(jobject object, int depth) {
    constexpr int kDeepest = kDeepestCopy + 2;
    if (object == nullptr || found || env_->IsInstanceOf(object, jdk::classes.string)) {
      return;
    }
    if (env_->IsInstanceOf(object, jdk::classes.class_class)) {
      return look_at({env_, env_->NewLocalRef(object)});
    }
    look_at({env_, env_->GetObjectClass(object)});
    if (depth == kDeepest || --objects_left_ < 0) {
      is_unsure = true;
    } else if (env_->IsInstanceOf(object, jdk::classes.arrays[0])) {
      auto* array = static_cast<jobjectArray>(object);
      for (jsize index = 0; index < env_->GetArrayLength(array) && objects_left_ >= 0; ++index) {
        look_in(LocalReference(env_, env_->GetObjectArrayElement(array, index)).get(), depth + 1);
      }
    } else if (!is_array(env_, object)) {
      const ObjectLayout layout = layout_of(env_, object);
      is_unsure |= layout.extends_jdk;
      for (const auto [id, letter] : layout.fields) {
        if (letter == 'L' || letter == '[') {
          look_in(LocalReference(env_, env_->GetObjectField(object, id)).get(), depth + 1);
        }
      }
    }
  }

  void look_at(LocalReference type) {
    const LocalReference loader = jdk::loader_of(env_, type.as_class());
    LocalReference kept = jdk::loader_of(env_, own_);
    while (kept && !env_->IsSameObject(kept.get(), loader.get())) {
      kept = jdk::parent_of(env_, kept.get());
    }
    if (!found && loader && !kept && !env_->IsSameObject(loader.get(), jdk::classes.platform_loader) &&
        !env_->IsSameObject(loader.get(), jdk::classes.system_loader)) {
      found = std::move(type);
    }
  }

  LocalReference found;
  bool is_unsure = false;  // It has met an object that it could not look into.

 private:
  JNIEnv* env_;
  jclass own_;
  int objects_left_ = 256;
};

}  // namespace

// What one of the JDK's objects refers to, as a Method or a Map does, is taken to be the caller's.
LocalReference anchor_for(JNIEnv* env, const BoundMethod& method, CallArguments& arguments) {
  constexpr int kDeepestCaller = 64;
  LocalReference own(env, jdk::declaring_class(method.id()));
  ForeignClassSearch search(env, own.as_class());
  search.look_in(arguments.object(CallArguments::kReceiver), 0);
  for (const Parameter& parameter : method.declaration().references) {
    search.look_in(arguments.object(parameter), 0);
  }
  for (jmethodID caller : search.is_unsure ? jdk::callers(kDeepestCaller) : std::vector<jmethodID>()) {
    search.look_at({env, jdk::declaring_class(caller)});
  }
  return std::move(search.found ? search.found : own);
}

KeptObject::KeptObject(JNIEnv* env, jobject object, jclass anchor, std::int64_t& bytes_left)
    : buffer_hash_(hash_of_buffer(env, object)) {
  std::int64_t left = bytes_left;
  const LocalReference copy(env, copy_of(env, object, 0, left));
  is_too_large_ = !copy;
  if (copy) {
    bytes_left = left;
    is_copy_ = !env->IsSameObject(copy.get(), object);
    keep(env, copy.get(), anchor);
  }
}

void KeptObject::keep(JNIEnv* env, jobject object, jclass anchor) {
  const bool is_text = env->IsInstanceOf(object, jdk::classes.string);
  object_ = GlobalReference(env, object, is_text ? Strength::kStrong : Strength::kWeak);
  // A direct buffer that Java has dropped is of no more use to C.
  if (!is_text && !buffer_hash_ && !env->IsInstanceOf(object, jdk::classes.class_class)) {
    static std::atomic<jclass> anchors;
    if (anchors == nullptr) {
      anchors = find_api_class(env, "org.cherijni.Anchors");
    }
    jmethodID add = env->GetStaticMethodID(anchors, "add", "(Ljava/lang/Class;Ljava/lang/Object;)V");
    check_exception(env);
    env->CallStaticVoidMethod(anchors, add, anchor, object);
    check_exception(env);
  }
}

const char* KeptObject::settle(JNIEnv* env, jobject object, jclass anchor, bool is_held_by_c) {
  if (is_held_by_c && (is_copy_ || is_too_large_)) {
    is_copy_ = is_too_large_ = false;
    keep(env, object, anchor);
  }
  if (buffer_hash_ && (buffer_hash_ == 0 || buffer_hash_ != hash_of_buffer(env, object))) {
    return "it could overwrite a direct buffer";
  }
  return is_too_large_ ? "its arguments were too large to keep" : nullptr;
}

bool KeptObject::has_changed(JNIEnv* env) const {
  if (!buffer_hash_) {
    return false;
  }
  const LocalReference buffer(env, env->NewLocalRef(object_.get()));
  return !buffer || hash_of_buffer(env, buffer.get()) != buffer_hash_;
}

jobject KeptObject::recall(JNIEnv* env) const {
  LocalReference kept(env, env->NewLocalRef(object_.get()));
  std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();
  return is_copy_ ? copy_of(env, kept.get(), 0, unlimited) : kept.release();
}

}  // namespace cheri_jni::agent
