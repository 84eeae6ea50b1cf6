#include "jvm/boundary/checks/methods.h"

#include <bit>
#include <vector>

#include "jvm/boundary/call_watcher.h"
#include "jvm/jdk/classes.h"
#include "jvm/jdk/direct_buffer.h"

namespace cheri_jni::boundary {
namespace {

// A method's arguments, checked against its descriptor. They stay valid while this lives.
class CheckedArguments {
 public:
  CheckedArguments(Call& call, const Member& method, GuestPointer from) : call_(call), method_(method) {
    const std::size_t count = method.parameters.size();
    if (count != 0) {
      call.guest().read(from, std::as_writable_bytes(std::span(values_, count)));
    }
    for (std::size_t index = 0; index < count; ++index) {
      try {
        check(values_[index], method.parameters[index]);
      } catch (const Fault& fault) {
        fail(fault.reason(), "argument ", index + 1, " of ", method.declaration.full_name(), ": ", fault.what());
      }
    }
  }

  [[nodiscard]] const jvalue* values() const { return values_; }

  // The JDK's methods follow a direct buffer's address even when its memory has been freed. Says whether the object
  // is a buffer whose memory Java can free.
  bool secure_if_buffer(const Object& object) {
    if (method_.access == Access::kOwn || object.facts().kind != ObjectKind::kUnknown ||
        !call_.jni()->IsInstanceOf(object.get(), jdk::classes.buffer)) {
      return false;
    }
    const std::optional<jdk::DirectBuffer> buffer = jdk::DirectBuffer::of(call_.java(), object.get());
    return buffer && memory_.emplace_back(buffer->secure(call_.java())) != nullptr;
  }

 private:
  static constexpr std::size_t kMostParameters = 255;

  // Once in a collection or a wrapper, a buffer could be read after it is freed, with no JNI call naming it.
  [[nodiscard]] bool may_hide_buffer(const DeclaredType& type) const {
    const JavaClass& owner = method_.owner();
    const bool is_buffers_own = !method_.declaration.is(kStatic) && owner.extends("java.nio.Buffer");
    return owner.is_in_jdk() && !is_buffers_own && method_.access != Access::kOnHandedObjects &&
           (type.resolved() == nullptr || !type.resolved()->extends("java.nio.Buffer"));
  }

  // Only 0 and 1 reach Java: compiled code assumes that a boolean has no other value.
  [[nodiscard]] jboolean to_boolean(jboolean value) const {
    if (value > JNI_TRUE) {
      call_.log().note(ToleratedUse::kNonBoolean);
    }
    return value != JNI_FALSE;
  }

  void check(jvalue& value, const DeclaredType& type) {
    const auto word = std::bit_cast<Word>(value);
    if (type.type() == Type::kBoolean) {
      value.z = to_boolean(static_cast<jboolean>(word));
    } else if (type.type() == Type::kLong) {
      if (CallWatcher* watcher = CallWatcher::of(call_.context().interface)) [[unlikely]] {
        watcher->give(value.j);
      }
    } else if (type.type() == Type::kObject) {
      Object object = call_.unseal_or_null(Untrusted<jobject>(word));
      value.l = TypedReference(call_, object, type, method_.owner()).get();
      if (object && secure_if_buffer(object) && may_hide_buffer(type)) {
        fail(Reason::kAccessDenied, "a direct buffer that Java can free may be given to the JDK only as a buffer");
      }
      if (object && object.local() == nullptr) {
        globals_.push_back(std::move(object));
      }
    }
  }

  Call& call_;
  const Member& method_;
  std::vector<Object> globals_;
  std::vector<std::shared_ptr<jdk::DirectMemory>> memory_;
  jvalue values_[kMostParameters];
};

// A result that is taken as another type than its own. HotSpot widens the small integers first.
[[gnu::noinline]] Word convert_result(Call& call, jvalue result, Type declared) {
  switch (declared) {
    case Type::kObject:
      call.jni()->DeleteLocalRef(result.l);
      return result.l != nullptr;
    case Type::kByte:
      return jlong{result.b};
    case Type::kShort:
      return jlong{result.s};
    case Type::kInt:
      return jlong{result.i};
    default:
      return std::bit_cast<Word>(result);
  }
}

// A second run of a constructor would change final fields, and break whatever the first established.
[[gnu::always_inline]] inline BoundMember<jmethodID> bind_receiver(const InstanceMember<jmethodID>& typed,
                                                                   const Object& receiver) {
  if (typed.member->declaration.is_constructor()) {
    Local* local = receiver.local();
    if (local == nullptr || !std::exchange(local->is_unconstructed, false)) {
      fail(Reason::kAccessDenied, "a constructor of ", typed.member->owner().name(),
           " may be called only once, on the reference that AllocObject gave");
    }
  }
  return {typed, receiver};
}

Permitted<Allocation> permit_allocation(Call& call, const InstantiableClass& made) {
  note_if_held(call, made.object);
  return call.access().permit_allocation(call.java(), made.type);
}

// A superclass's constructor leaves the object partly unconstructed, so that takes the same right as AllocObject.
Permitted<Method> permit_construction(Call& call, const InstantiableClass& made, Method method) {
  if (!method->declaration.is_constructor() || !made.type.is_subtype_of(method->owner())) {
    fail(Reason::kTypeMismatch, method->declaration.full_name(), " is not a constructor of ", made.type.name());
  }
  if (&method->owner() != &made.type) {
    static_cast<void>(permit_allocation(call, made));
  }
  return call.access().permit(call, method);
}

Word seal_new_object(Call& call, jobject made, const JavaClass& type) {
  LocalReference object(call.jni(), made);
  check_exception(call.jni());
  call.access().note_made(call.java(), made, type);
  return call.seal(object.release(), {.instance_of = &type});
}

}  // namespace

[[gnu::always_inline]] CallableMethod::CallableMethod(Call& call, const StaticMember<jmethodID>& typed)
    : usable(call, typed), invocation(call.access().permit(call, usable.member, {nullptr, Dispatch::kVirtual})) {}

[[gnu::always_inline]] CallableMethod::CallableMethod(Call& call, const InstanceMember<jmethodID>& typed,
                                                      const Object& object, Dispatch dispatch)
    : usable(call, bind_receiver(typed, object)),
      invocation(call.access().permit(call, usable.member, {usable.receiver(), dispatch})),
      receiver(&object) {}

Word invoke(Call& call, const CallableMethod& callable, GuestPointer arguments) {
  const Member& method = *callable.usable.member;
  CheckedArguments checked(call, method, arguments);
  if (callable.receiver != nullptr) {
    checked.secure_if_buffer(*callable.receiver);
  }
  const bool is_nonvirtual = callable.invocation.dispatch == Dispatch::kNonvirtual;
  const PinnedClass exact = is_nonvirtual ? method.owner().pin(call.jni()) : PinnedClass{};

  JNIEnv* env = call.java();
  jobject receiver = callable.invocation.receiver;
  jclass type = is_nonvirtual ? exact.type : callable.usable.static_owner();
  jmethodID id = jvm_id(callable.usable.member);
  const jvalue* values = checked.values();
  const Type used = callable.usable.used;
  call.track(&UseTracker::call_java);
#define CHERI_JNI_INVOKE(Name)                                            \
  (receiver == nullptr ? env->CallStatic##Name##MethodA(type, id, values) \
   : type == nullptr   ? env->Call##Name##MethodA(receiver, id, values)   \
                       : env->CallNonvirtual##Name##MethodA(receiver, type, id, values))
  jvalue result{.j = 0};
  switch (method.type.type()) {
#define CHERI_JNI_CASE(Name, c_type, member) \
  case Type::k##Name:                        \
    result.member = CHERI_JNI_INVOKE(Name);  \
    break;
    CHERI_JNI_EACH_PRIMITIVE(CHERI_JNI_CASE)
#undef CHERI_JNI_CASE
    case Type::kVoid:
      CHERI_JNI_INVOKE(Void);
      break;
    case Type::kObject:
      result.l = CHERI_JNI_INVOKE(Object);
      break;
  }
#undef CHERI_JNI_INVOKE
  call.references.catch_up_with_epoch();  // What a method returns after revoking is valid.
  if (call.attachment.has_exception()) {
    return 0;  // The JVM's result is then whatever its stack held.
  }
  if (method.access == Access::kChecked) [[unlikely]] {
    call.access().require_property(call.java(), method, values, result.l);
  }
  if (CallWatcher* watcher = method.type.type() == Type::kLong ? CallWatcher::of(call.context().interface) : nullptr)
      [[unlikely]] {
    result.j = watcher->take(result.j, nullptr, nullptr);
  }
  if (used != method.type.type()) [[unlikely]] {
    return convert_result(call, result, method.type.type());
  }
  return used == Type::kObject ? call.seal(result.l, {.kind = method.type.kind()}) : std::bit_cast<Word>(result);
}

InstantiableClass::InstantiableClass(Call& call, const Object& class_object)
    : object(class_object), type(class_object.denoted_type()) {
  if (type.is_primitive()) {
    throw_java(call.java(), "java/lang/InstantiationException");
  }
  if (type.is(kAbstract | kInterface) || type.is_array()) {
    throw_java(call.java(), "java/lang/InstantiationException", binary_name(type.descriptor()));
  }
  if (type.extends("java.lang.Class")) {
    throw_java(call.java(), "java/lang/IllegalAccessException", type.name());
  }
  // Java counts on an enum's constants being its only instances.
  if (type.extends("java.lang.Enum")) {
    fail(Reason::kTypeMismatch, type.name(), " cannot be instantiated");
  }
}

CallableConstructor::CallableConstructor(Call& call, const InstantiableClass& to_make, Method method)
    : made(to_make), constructor(permit_construction(call, to_make, method)) {}

Word construct(Call& call, const CallableConstructor& callable, GuestPointer arguments) {
  const CheckedArguments checked(call, *callable.constructor, arguments);
  jobject object =
      call.java()->NewObjectA(callable.made.object.as_class(), jvm_id(callable.constructor), checked.values());
  return seal_new_object(call, object, callable.made.type);
}

Word allocate(Call& call, const InstantiableClass& made) {
  const Permitted<Allocation> allocation = permit_allocation(call, made);
  const Word handle = seal_new_object(call, call.java()->AllocObject(made.object.as_class()), allocation.type);
  call.thread().locals.find(handle)->is_unconstructed = true;
  return handle;
}

}  // namespace cheri_jni::boundary
