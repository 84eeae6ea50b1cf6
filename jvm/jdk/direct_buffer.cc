#include "jvm/jdk/direct_buffer.h"

#include <classfile_constants.h>

#include <algorithm>
#include <atomic>
#include <iterator>
#include <string_view>
#include <vector>

#include "jvm/jdk/classes.h"

namespace cheri_jni::jdk {
namespace {

struct BufferLayout {
  jclass direct;
  jclass bytes;
  jclass read_only_bytes;
  jfieldID address;
  jfieldID capacity;
  jfieldID limit;
  jfieldID segment;
  jfieldID attachment;
  jfieldID cleaner;
  jclass cleaner_type;
  jfieldID spent_mark;  // A cleaner that has run has itself or null here,
  bool marks_itself;    // as this says.
  bool is_known;
} buffer_layout;

struct Field {
  jfieldID id;
  std::string name;
  char type;  // The first letter of its descriptor.
};

// Those of an instance, starting with the class's own.
std::vector<Field> fields_of(JNIEnv* env, jclass type) {
  link_class(env, type);
  JvmtiArray<jfieldID> declared;
  check_jvmti(jvm.jvmti->GetClassFields(type, &declared.count, &declared.data));
  std::vector<Field> fields;
  for (jfieldID field : declared.items()) {
    char* name = nullptr;
    char* descriptor = nullptr;
    jint modifiers = 0;
    check_jvmti(jvm.jvmti->GetFieldModifiers(type, field, &modifiers));
    if ((modifiers & JVM_ACC_STATIC) == 0) {
      check_jvmti(jvm.jvmti->GetFieldName(type, field, &name, &descriptor, nullptr));
      fields.push_back({field, take_jvmti_string(name), take_jvmti_string(descriptor).front()});
    }
  }
  if (const LocalReference parent{env, env->GetSuperclass(type)}) {
    std::ranges::move(fields_of(env, parent.as_class()), std::back_inserter(fields));
  }
  return fields;
}

// By name alone, because the types of these fields differ between JDKs. Null if there is none.
jfieldID field_named(JNIEnv* env, jclass type, std::string_view name) {
  const std::vector<Field> fields = fields_of(env, type);
  const auto found = std::ranges::find(fields, name, &Field::name);
  return found != fields.end() ? found->id : nullptr;
}

// A view of a direct buffer, such as DirectIntBufferRU: R for read-only, then U or S for the byte order.
struct ViewLayout {
  ViewLayout(JNIEnv* env, jclass type) : attachment(field_named(env, type, "att")) {
    constexpr std::pair<std::string_view, BufferElement> kViews[] = {
        {"DirectChar", {"char", 2}}, {"DirectShort", {"short", 2}}, {"DirectInt", {"int", 4}},
        {"DirectLong", {"long", 8}}, {"DirectFloat", {"float", 4}}, {"DirectDouble", {"double", 8}}};
    char* descriptor = nullptr;
    check_jvmti(jvm.jvmti->GetClassSignature(type, &descriptor, nullptr));
    const std::string name = take_jvmti_string(descriptor);
    is_writable = name.find("BufferR") == std::string::npos;
    for (const auto& [prefix, each] : kViews) {
      if (name.starts_with(text("Ljava/nio/", prefix, "Buffer"))) {
        element = each;
      }
    }
  }

  jfieldID attachment;
  bool is_writable;
  BufferElement element{"byte", 1};
};

// A MemorySegment.
struct SegmentLayout {
  SegmentLayout(JNIEnv* env, jclass type) : scope(field_named(env, type, "scope")) {}

  jfieldID scope;
};

// What decides when a segment's memory is freed.
struct ScopeLayout {
  ScopeLayout(JNIEnv* env, jclass type)
      : buffer(field_named(env, type, "ref")),
        is_alive(find_optional_method(env, type, "isAlive", "()Z")),
        is_closeable(find_optional_method(env, type, "isCloseable", "()Z")),
        is_implicit(find_optional_method(env, type, "isImplicit", "()Z")) {}

  jfieldID buffer;  // Where MemorySegment.ofBuffer keeps its buffer.
  jmethodID is_alive;
  jmethodID is_closeable;
  jmethodID is_implicit;
};

// Each layout is worked out once for a class. Only a few of the JDK's classes come here, so they are kept for good.
template <typename Layout>
const Layout& layout_of(JNIEnv* env, jobject object) {
  struct Known {
    GlobalReference type;
    Layout layout;
    const Known* next;
  };
  static std::atomic<const Known*> newest = nullptr;
  const LocalReference type(env, env->GetObjectClass(object));
  for (const Known* each = newest; each != nullptr; each = each->next) {
    if (env->IsSameObject(each->type.get(), type.get())) {
      return each->layout;
    }
  }
  auto* made = new Known{{env, type.get(), Strength::kStrong}, {env, type.as_class()}, newest};
  while (!newest.compare_exchange_weak(made->next, made)) {
  }
  return made->layout;
}

LocalReference read_optional_field(JNIEnv* env, jobject object, jfieldID field) {
  return {env, field == nullptr ? nullptr : env->GetObjectField(object, field)};
}

bool ask(JNIEnv* env, jobject object, jmethodID question) {
  const bool answer = env->CallBooleanMethod(object, question);
  check_exception(env);
  return answer;
}

[[noreturn]] void fail_for_unknown_layout() {
  fail(Reason::kUnavailable, "direct buffers cannot be lent safely on this JDK, whose java.nio is not a known one");
}

// A field that NewDirectByteBuffer sets whatever its arguments are, such as the mark and the byte order.
struct Preset {
  jfieldID field;
  bool is_boolean;
  jint value;
};

std::vector<Preset> find_presets(JNIEnv* env) {
  const LocalReference model(env, env->NewDirectByteBuffer(nullptr, 0));
  check_exception(env);
  std::vector<Preset> presets;
  for (const auto& [field, name, type] : fields_of(env, buffer_layout.bytes)) {
    if (type == 'Z' || type == 'I') {
      const jint value = type == 'Z' ? env->GetBooleanField(model.get(), field) : env->GetIntField(model.get(), field);
      if (value != 0) {
        presets.push_back({field, type == 'Z', value});
      }
    } else if (type == 'J' ? env->GetLongField(model.get(), field) != 0
                           : (type != 'L' && type != '[') || read_optional_field(env, model.get(), field)) {
      fail_for_unknown_layout();
    }
  }
  return presets;
}

// Before it frees, a cleaner links to itself (until JDK 25) or forgets its buffer (from 26). This tries one, and so
// depends on neither its class nor a version. It leaves `spent_mark` null if the cleaner does neither.
void find_spent_mark(JNIEnv* env, BufferLayout& layout) {
  const LocalFrame frame(env);
  jmethodID allocate = env->GetStaticMethodID(layout.bytes, "allocateDirect", "(I)Ljava/nio/ByteBuffer;");
  check_exception(env);
  jobject buffer = env->CallStaticObjectMethod(layout.bytes, allocate, 0);
  check_exception(env);
  jobject cleaner = env->GetObjectField(buffer, layout.cleaner);
  jclass type = cleaner != nullptr ? env->GetObjectClass(cleaner) : nullptr;
  jmethodID clean = type != nullptr ? find_optional_method(env, type, "clean", "()V") : nullptr;
  if (clean == nullptr) {
    return;
  }
  const auto holds = [&](jfieldID field, jobject value) {
    return field != nullptr && env->IsSameObject(env->GetObjectField(cleaner, field), value);
  };
  jfieldID next = field_named(env, type, "next");
  jfieldID referent = field_named(env, type, "referent");
  const bool was_live = !holds(next, cleaner) && !holds(referent, nullptr);
  env->CallVoidMethod(cleaner, clean);
  check_exception(env);
  layout.cleaner_type = static_cast<jclass>(env->NewGlobalRef(type));
  layout.marks_itself = holds(next, cleaner);
  if (was_live && (layout.marks_itself || holds(referent, nullptr))) {
    layout.spent_mark = layout.marks_itself ? next : referent;
  }
}

bool is_spent(JNIEnv* env, jobject cleaner) {
  if (!env->IsInstanceOf(cleaner, buffer_layout.cleaner_type)) {
    fail_for_unknown_layout();
  }
  const LocalReference mark(env, env->GetObjectField(cleaner, buffer_layout.spent_mark));
  return env->IsSameObject(mark.get(), buffer_layout.marks_itself ? cleaner : nullptr);
}

}  // namespace

void DirectBuffer::prepare(JNIEnv* env) {
  BufferLayout& layout = buffer_layout;
  layout.direct = find_class(env, "sun.nio.ch.DirectBuffer");
  layout.bytes = find_class(env, "java.nio.DirectByteBuffer");
  layout.read_only_bytes = find_class(env, "java.nio.DirectByteBufferR");
  layout.address = find_optional_field(env, classes.buffer, "address", "J");
  layout.capacity = find_optional_field(env, classes.buffer, "capacity", "I");
  layout.limit = find_optional_field(env, classes.buffer, "limit", "I");
  layout.segment = field_named(env, classes.buffer, "segment");
  layout.attachment = find_optional_field(env, layout.bytes, "att", "Ljava/lang/Object;");
  layout.cleaner = field_named(env, layout.bytes, "cleaner");
  if (layout.cleaner != nullptr) {
    find_spent_mark(env, layout);
  }
  layout.is_known = layout.address != nullptr && layout.capacity != nullptr && layout.limit != nullptr &&
                    layout.segment != nullptr && layout.attachment != nullptr && layout.spent_mark != nullptr &&
                    DirectMemory::is_tracked();
}

std::optional<DirectBuffer> DirectBuffer::of(JNIEnv* env, jobject object) {
  const BufferLayout& layout = buffer_layout;
  DirectBuffer buffer;
  if (env->IsInstanceOf(object, layout.bytes)) {
    buffer.is_writable_ = !env->IsInstanceOf(object, layout.read_only_bytes);
    buffer.attachment_field_ = layout.attachment;
  } else if (env->IsInstanceOf(object, layout.direct) && env->IsInstanceOf(object, classes.buffer)) {
    const auto& view = layout_of<ViewLayout>(env, object);
    buffer.is_writable_ = view.is_writable;
    buffer.attachment_field_ = view.attachment;
    buffer.element_ = view.element;
  } else {
    return std::nullopt;
  }
  if (!layout.is_known || buffer.attachment_field_ == nullptr) {
    fail_for_unknown_layout();
  }
  buffer.object_ = object;
  buffer.address_ = env->GetLongField(object, layout.address);
  buffer.size_ = static_cast<std::size_t>(env->GetIntField(object, layout.capacity)) * buffer.element_.size;
  return buffer;
}

LocalReference DirectBuffer::attachment(JNIEnv* env) const {
  return {env, env->GetObjectField(object_, attachment_field_)};
}

// The constructor only sets fields, and the JVM takes longer to call it.
LocalReference DirectBuffer::make(JNIEnv* env, void* address, jint capacity, jobject attachment) {
  const BufferLayout& layout = buffer_layout;
  if (!layout.is_known) {
    fail_for_unknown_layout();
  }
  [[clang::no_destroy]] static const std::vector<Preset> presets = find_presets(env);
  LocalReference buffer(env, env->AllocObject(layout.bytes));
  if (!buffer) {
    throw JavaThrew{};
  }
  env->SetLongField(buffer.get(), layout.address, reinterpret_cast<jlong>(address));
  env->SetIntField(buffer.get(), layout.capacity, capacity);
  env->SetIntField(buffer.get(), layout.limit, capacity);
  for (const auto& [field, is_boolean, value] : presets) {
    is_boolean ? env->SetBooleanField(buffer.get(), field, JNI_TRUE) : env->SetIntField(buffer.get(), field, value);
  }
  env->SetObjectField(buffer.get(), layout.attachment, attachment);
  return buffer;
}

std::optional<std::size_t> DirectBuffer::owners_size(JNIEnv* env, std::uintptr_t start) const {
  const LocalReference parent = attachment(env);
  const std::optional<DirectBuffer> owner = parent ? of(env, parent.get()) : *this;
  if (!owner || owner->address_ != start || !env->IsInstanceOf(owner->object_, buffer_layout.bytes)) {
    return std::nullopt;
  }
  return read_optional_field(env, owner->object_, buffer_layout.cleaner) ? std::optional(owner->size_) : std::nullopt;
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
    const LocalReference scope =
        read_optional_field(env, segment.get(), layout_of<SegmentLayout>(env, segment.get()).scope);
    const ScopeLayout* layout = scope ? &layout_of<ScopeLayout>(env, scope.get()) : nullptr;
    if (layout == nullptr || layout->is_alive == nullptr) {
      fail_for_unknown_layout();
    }
    is_freed = !ask(env, scope.get(), layout->is_alive);
    if (!is_tracked) {
      can_be_freed = layout->is_closeable != nullptr
                         ? ask(env, scope.get(), layout->is_closeable)
                         : layout->is_implicit == nullptr || !ask(env, scope.get(), layout->is_implicit);
    }
    check_parent(read_optional_field(env, scope.get(), layout->buffer));
  }
  if (env->IsInstanceOf(object_, buffer_layout.bytes)) {
    if (const LocalReference cleaner{env, env->GetObjectField(object_, buffer_layout.cleaner)}) {
      is_freed = is_freed || is_spent(env, cleaner.get());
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

}  // namespace cheri_jni::jdk
