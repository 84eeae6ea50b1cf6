#include "jvm/boundary/direct_buffer.h"

#include <string_view>

#include "jvm/boundary/failure.h"
#include "jvm/boundary/java_class.h"
#include "jvm/boundary/jvm.h"

namespace cheri_jni::boundary {
namespace {

struct BufferLayout {
  jclass direct;
  jclass bytes;
  jclass read_only_bytes;
  jfieldID address;
  jfieldID capacity;
  jfieldID segment;
  jfieldID attachment;
  jfieldID cleaner;
  jfieldID next_cleaner;
  bool is_known;
} buffer_layout;

// By name alone, because the types of these fields differ between JDKs.
jfieldID instance_field_named(JNIEnv* env, const JavaClass& type, std::string_view name) {
  for (const JavaClass* ancestor : type.ancestry(env)) {
    for (const Declaration& declaration : ancestor->declarations(env)) {
      if (declaration.name == name && declaration.field != nullptr && !declaration.is(kStatic)) {
        return declaration.field;
      }
    }
  }
  return nullptr;
}

LocalReference read_field_named(JNIEnv* env, jobject object, std::string_view name) {
  jfieldID field = instance_field_named(env, JavaClass::of_object(env, object), name);
  return {env, field == nullptr ? nullptr : env->GetObjectField(object, field)};
}

std::optional<bool> ask_scope(JNIEnv* env, jobject scope, std::string_view question) {
  const Declaration* method = JavaClass::of_object(env, scope).find(env, question, "()Z");
  if (method == nullptr) {
    return std::nullopt;
  }
  const bool answer = env->CallBooleanMethod(scope, method->method);
  check_exception(env);
  return answer;
}

[[noreturn]] void fail_for_unknown_layout() {
  fail(Reason::kUnavailable, "direct buffers cannot be lent safely on this JDK, whose java.nio is not a known one");
}

}  // namespace

void DirectBuffer::prepare(JNIEnv* env) {
  BufferLayout& layout = buffer_layout;
  layout.direct = find_jdk_class(env, "sun.nio.ch.DirectBuffer");
  layout.bytes = find_jdk_class(env, "java.nio.DirectByteBuffer");
  layout.read_only_bytes = find_jdk_class(env, "java.nio.DirectByteBufferR");
  layout.address = find_optional_field(env, jvm.buffer, "address", "J");
  layout.capacity = find_optional_field(env, jvm.buffer, "capacity", "I");
  layout.segment = instance_field_named(env, JavaClass::of(env, jvm.buffer), "segment");
  layout.attachment = find_optional_field(env, layout.bytes, "att", "Ljava/lang/Object;");
  layout.cleaner = find_optional_field(env, layout.bytes, "cleaner", "Ljdk/internal/ref/Cleaner;");
  if (layout.cleaner != nullptr) {
    layout.next_cleaner =
        find_optional_field(env, find_jdk_class(env, "jdk.internal.ref.Cleaner"), "next", "Ljdk/internal/ref/Cleaner;");
  }
  layout.is_known = layout.address != nullptr && layout.capacity != nullptr && layout.segment != nullptr &&
                    layout.attachment != nullptr && layout.next_cleaner != nullptr && DirectMemory::is_tracked();
}

std::optional<DirectBuffer> DirectBuffer::of(JNIEnv* env, jobject object) {
  const BufferLayout& layout = buffer_layout;
  DirectBuffer buffer;
  if (env->IsInstanceOf(object, layout.bytes)) {
    buffer.is_writable_ = !env->IsInstanceOf(object, layout.read_only_bytes);
    buffer.attachment_field_ = layout.attachment;
  } else if (env->IsInstanceOf(object, layout.direct) && env->IsInstanceOf(object, jvm.buffer)) {
    // As DirectIntBufferRU: R for read-only, then U or S for the byte order.
    const JavaClass& type = JavaClass::of_object(env, object);
    buffer.is_writable_ = type.name().find("BufferR") == std::string::npos;
    buffer.attachment_field_ = instance_field_named(env, type, "att");
#define CHERI_JNI_CASE(Name, c_type, member)                       \
  if (type.name().starts_with("java.nio.Direct" #Name "Buffer")) { \
    buffer.element_ = Type::k##Name;                               \
  }
    CHERI_JNI_EACH_PRIMITIVE(CHERI_JNI_CASE)
#undef CHERI_JNI_CASE
  } else {
    return std::nullopt;
  }
  if (!layout.is_known || buffer.attachment_field_ == nullptr) {
    fail_for_unknown_layout();
  }
  buffer.object_ = object;
  buffer.address_ = env->GetLongField(object, layout.address);
  buffer.size_ = static_cast<std::size_t>(env->GetIntField(object, layout.capacity)) * facts_of(buffer.element_).size;
  return buffer;
}

LocalReference DirectBuffer::attachment(JNIEnv* env) const {
  return {env, env->GetObjectField(object_, attachment_field_)};
}

void DirectBuffer::attach(JNIEnv* env, jobject byte_buffer, jobject attachment) {
  if (!buffer_layout.is_known) {
    fail_for_unknown_layout();
  }
  env->SetObjectField(byte_buffer, buffer_layout.attachment, attachment);
}

// The order matters. A cleaner or an arena is marked as spent before it frees, so if the owner is alive after the
// look-up, the memory that was found is this buffer's, and not a later allocation at the same address.
std::shared_ptr<DirectMemory> DirectBuffer::secure(JNIEnv* env) const {
  if (size_ == 0) {
    return nullptr;
  }
  std::shared_ptr<DirectMemory> memory = DirectMemory::containing(address_, size_);
  check_owner(env, memory != nullptr);
  return memory;
}

void DirectBuffer::check_owner(JNIEnv* env, bool is_tracked) const {
  const auto check_parent = [&](const LocalReference& parent) {
    if (const std::optional<DirectBuffer> buffer = parent ? of(env, parent.get()) : std::nullopt) {
      buffer->check_owner(env, is_tracked);
    }
  };
  bool is_freed = false;
  bool can_be_freed = false;
  if (const LocalReference segment{env, env->GetObjectField(object_, buffer_layout.segment)}) {
    const LocalReference scope = read_field_named(env, segment.get(), "scope");
    const std::optional<bool> is_alive = scope ? ask_scope(env, scope.get(), "isAlive") : std::nullopt;
    if (!is_alive) {
      fail_for_unknown_layout();
    }
    is_freed = !*is_alive;
    if (!is_tracked) {
      const std::optional<bool> is_closeable = ask_scope(env, scope.get(), "isCloseable");
      can_be_freed = is_closeable ? *is_closeable : !ask_scope(env, scope.get(), "isImplicit").value_or(false);
    }
    check_parent(read_field_named(env, scope.get(), "ref"));  // MemorySegment.ofBuffer keeps its buffer here.
  }
  if (env->IsInstanceOf(object_, buffer_layout.bytes)) {
    if (const LocalReference cleaner{env, env->GetObjectField(object_, buffer_layout.cleaner)}) {
      const LocalReference next(env, env->GetObjectField(cleaner.get(), buffer_layout.next_cleaner));
      is_freed = is_freed || env->IsSameObject(cleaner.get(), next.get());
      can_be_freed = true;
    }
  }
  if (is_freed) {
    fail(Reason::kUseAfterFree, "Java has freed or unmapped this direct buffer's memory");
  }
  if (can_be_freed && !is_tracked) {
    fail(Reason::kAccessDenied,
         "the JDK did not allocate this direct buffer's memory, so it could be freed while the sandbox uses it");
  }
  check_parent(attachment(env));
}

}  // namespace cheri_jni::boundary
