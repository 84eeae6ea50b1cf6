// JNI's functions that call methods and make objects.
#include <bit>
#include <vector>

#include "jvm/boundary/call/call.h"
#include "jvm/boundary/checks/members.h"
#include "jvm/boundary/functions/function_table.h"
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

  void check(jvalue& value, const DeclaredType& type) {
    const auto word = std::bit_cast<Word>(value);
    if (type.type() == Type::kBoolean) {
      value.z = to_boolean(call_, word);
    } else if (type.type() == Type::kObject) {
      Object object = call_.unseal_or_null(Untrusted<jobject>(word));
      call_.require_type(object, type, method_.owner());
      value.l = object.get();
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

// `receiver` is null for a static method, and `type` is null for a virtual call.
Word invoke(Call& call, const Member& method, Type used, jobject receiver, jclass type,
            const CheckedArguments& arguments) {
  JNIEnv* env = call.java();
  jmethodID id = method.declaration.method;
  const jvalue* values = arguments.values();
  call.note_java_call();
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
  call.catch_up_with_epoch();  // What a method returns after revoking is a new gift.
  if (call.has_exception()) {
    return 0;  // The JVM's result is then whatever its stack held.
  }
  if (used != method.type.type()) [[unlikely]] {
    return convert_result(call, result, method.type.type());
  }
  return used == Type::kObject ? call.seal(result.l, {.kind = method.type.kind()}) : std::bit_cast<Word>(result);
}

// A second run would change final fields, and break whatever the first established.
void require_first_construction(const Object& receiver, const Member& constructor) {
  Local* local = receiver.local();
  if (local == nullptr || !local->is_unconstructed) {
    fail(Reason::kAccessDenied, "a constructor of ", constructor.owner().name(),
         " may be called only once, on the reference that AllocObject gave");
  }
  local->is_unconstructed = false;
}

Word call_on_class(Call& call, Type type, Member& method, GuestPointer values) {
  const PinnedClass owner = prepare_static_use(call, method);
  return invoke(call, method, type, nullptr, owner.type, CheckedArguments(call, method, values));
}

enum class Dispatch : bool { kVirtual, kNonvirtual };

Word call_on_object(Call& call, Type type, Untrusted<jobject> handle, Dispatch dispatch, Member& method,
                    GuestPointer values) {
  require_usable_as(call, method, type);
  const Object receiver = call.unseal_or_throw(handle);
  // On HotSpot a static method finds its arguments all the same, and never sees the receiver.
  if (method.declaration.is(kStatic)) [[unlikely]] {
    call.library().note(ToleratedUse::kWrongType);
    return call_on_class(call, type, method, values);
  }
  if (method.declaration.is_constructor()) {
    require_first_construction(receiver, method);
  }
  jobject target = receiver.as_instance_of(method.owner());
  require_access(call, method);
  if (method.access < Access::kListed) {
    call.access().require_receiver(call.java(), method, target);
  }
  PinnedClass exact{};
  if (dispatch == Dispatch::kNonvirtual) {
    if (method.declaration.is_virtual()) {
      call.access().require_nonvirtual(call.java(), method, target);
    }
    exact = method.owner().pin(call.jni());
  }
  CheckedArguments arguments(call, method, values);
  arguments.secure_if_buffer(receiver);
  return invoke(call, method, type, target, exact.type, arguments);
}

Word call_method(Call& call, Type type, Untrusted<jobject> handle, Untrusted<jmethodID> id, GuestPointer values) {
  return call_on_object(call, type, handle, Dispatch::kVirtual, call.library().members.unseal(id), values);
}

Word call_nonvirtual_method(Call& call, Type type, Untrusted<jobject> handle, Untrusted<jobject> class_handle,
                            Untrusted<jmethodID> id, GuestPointer values) {
  Member& method = call.library().members.unseal(id);
  check_unused_class(call, class_handle, method);
  return call_on_object(call, type, handle, Dispatch::kNonvirtual, method, values);
}

Word call_static_method(Call& call, Type type, Untrusted<jobject> class_handle, Untrusted<jmethodID> id,
                        GuestPointer values) {
  Member& method = call.library().members.unseal(id);
  require_static(method, true);
  require_usable_as(call, method, type);
  check_unused_class(call, class_handle, method);
  return call_on_class(call, type, method, values);
}

Word seal_new_object(Call& call, jobject made, const JavaClass& type) {
  LocalReference object(call.jni(), made);
  check_exception(call.jni());
  call.access().note_made(call.java(), made, type);
  return call.seal(object.release(), {.instance_of = &type});
}

void require_allocation(Call& call, const Object& class_object) {
  note_if_held(call, class_object);
  call.access().require_allocation(call.java(), class_object.denoted_class());
}

// A superclass's constructor leaves the object partly unconstructed, so that takes the same right as AllocObject.
Word new_object(Call& call, Untrusted<jobject> class_handle, Untrusted<jmethodID> id, GuestPointer values) {
  const Object class_object = call.unseal(class_handle);
  const JavaClass& type = require_instantiable(call, class_object);
  Member& constructor = call.library().members.unseal(id);
  if (!constructor.declaration.is_constructor() || !type.is_subtype_of(constructor.owner())) {
    fail(Reason::kTypeMismatch, constructor.declaration.full_name(), " is not a constructor of ", type.name());
  }
  if (&constructor.owner() != &type) {
    require_allocation(call, class_object);
  }
  require_access(call, constructor);
  const CheckedArguments arguments(call, constructor, values);
  return seal_new_object(
      call, call.java()->NewObjectA(class_object.as_class(), constructor.declaration.method, arguments.values()), type);
}

Word alloc_object(Call& call, Untrusted<jobject> class_handle) {
  const Object class_object = call.unseal(class_handle);
  const JavaClass& type = require_instantiable(call, class_object);
  require_allocation(call, class_object);
  const Word handle = seal_new_object(call, call.java()->AllocObject(class_object.as_class()), type);
  call.thread().locals.find(handle)->is_unconstructed = true;
  return handle;
}

}  // namespace

void add_method_functions(FunctionTable& table) {
#define CHERI_JNI_ADD(Name, ...)                                                                              \
  table.add<call_method>(CHERI_JNI_VARIADIC_SLOT(Call##Name##Method)).of(Type::k##Name);                      \
  table.add<call_nonvirtual_method>(CHERI_JNI_VARIADIC_SLOT(CallNonvirtual##Name##Method)).of(Type::k##Name); \
  table.add<call_static_method>(CHERI_JNI_VARIADIC_SLOT(CallStatic##Name##Method)).of(Type::k##Name);
  CHERI_JNI_EACH_PRIMITIVE(CHERI_JNI_ADD)
  CHERI_JNI_ADD(Object)
  CHERI_JNI_ADD(Void)
#undef CHERI_JNI_ADD
  table.add<new_object>(CHERI_JNI_VARIADIC_SLOT(NewObject));
  table.add<alloc_object>(CHERI_JNI_SLOT(AllocObject));
}

}  // namespace cheri_jni::boundary
