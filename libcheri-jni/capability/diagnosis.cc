#include "libcheri-jni/capability/diagnosis.h"

#include <csignal>
#include <cstring>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {
namespace {

std::string access_text(Word size, abi::Permission permission) {
  constexpr std::array<const char*, abi::kPermissionCount> kNames = {"read", "write", "pointer read", "pointer write"};
  return text(size, "-byte ", kNames[static_cast<unsigned>(permission) % kNames.size()]);
}

std::string size_text(Word size) { return text('(', size, size == 1 ? " byte)" : " bytes)"); }

std::string kind_text(const Object& object) {
  switch (object.kind) {
    case Kind::kGlobal:
      return *object.name == '\0' ? "a constant" : text("global \"", printable(object.name), '"');
    case Kind::kLocal:
      return "a local variable";
    case Kind::kAllocation:
      return "a heap block";
    case Kind::kThreadLocal:
      return "a thread-local variable";
    case Kind::kNarrowed:
      return "a narrowed pointer's range";
    default:
      return object.name == nullptr || object.element_size == 0
                 ? "a borrowed buffer"
                 : text(object.name, '[', object.size / object.element_size, ']');
  }
}

const char* ending_text(Kind kind) {
  switch (kind) {
    case Kind::kLocal:
      return ", whose scope has ended";
    case Kind::kAllocation:
      return ", which was freed";
    case Kind::kThreadLocal:
      return ", whose thread has ended";
    case Kind::kNarrowed:
      return ", whose object has ended";
    default:
      return ", which was released";
  }
}

// Its slot has had another object since, or none in this life of the instance.
const char* stale_text(const AddressSpace& space, Word pointer) {
  if (!is_thread_pointer(pointer)) {
    return "memory that was freed or released, or that a reset took away";
  }
  return space.context->is_loan(pointer) ? "a borrowed array that was released"
                                         : "a local variable whose scope has ended";
}

bool is_near_null(Word pointer) { return pointer + abi::kMaximumObjectSize <= 2 * abi::kMaximumObjectSize; }

const char* sealed_text(Word pointer) {
  return pointer >> abi::kTagShift == abi::kFunctionTag ? "a function pointer" : "a sealed handle";
}

Fault direct_access_fault(Word offset, Word size, Word length_and_permission) {
  const Word length = length_and_permission >> 8;
  const std::string message =
      text(access_text(size, static_cast<abi::Permission>(length_and_permission & 0xFF)), " at offset ",
           static_cast<std::int64_t>(offset), " of a variable ", size_text(length));
  if (offset <= length && size <= length - offset) {
    return {Reason::kPermission, message + ", which is read-only"};
  }
  return {Reason::kOutOfBounds, message};
}

Fault indirect_call_fault(const Image& image, Word pointer) {
  if (pointer == 0) {
    return {Reason::kBadIndirectCall, "call through a null function pointer"};
  }
  if (const abi::Function* function = image.function_at(pointer)) {
    return {Reason::kBadIndirectCall,
            text("call of ", printable(image.file().string_at(function->name)), " through a pointer of another type")};
  }
  return {Reason::kBadIndirectCall,
          text("call through ", hexadecimal(pointer), ", which is not a function of the type that was called")};
}

bool is_another_threads(const AddressSpace& space, Word pointer) {
  bool is_found = false;
  Thread::for_each_context(space.instance.stop_flags(), [&](const Context& context) {
    // A table stays mapped for good, so at worst this reads one that has just changed hands.
    if (const abi::Slot* table = context.table(); &context != space.context && table != nullptr) {
      const Capability capability = read_slot({table, abi::kFewestSlots}, space.instance.pointers().index_of(pointer));
      is_found |= capability.permissions != 0 && is_derived(pointer, capability.start);
    }
  });
  return is_found;
}

}  // namespace

std::string name_of(const Object& object) {
  // An ended local's size is gone with its lengths.
  return object.kind == Kind::kLocal && !object.is_live ? kind_text(object)
                                                        : text(kind_text(object), ' ', size_text(object.size));
}

Fault signal_fault(FaultSignal signal) {
  if (signal.number == SIGBUS && signal.code == BUS_ADRERR) {
    return {Reason::kBusError, "access to a mapped file beyond its end: it has been truncated"};
  }
  return {Reason::kCrash,
          text("it raised SIG", sigabbrev_np(signal.number),
               ", which its checks should have prevented. This is a bug in cheri-jni: please report it, "
               "with the .sandbox file. A process sandbox can run this code meanwhile.")};
}

Fault no_stack_fault() {
  return {Reason::kStackOverflow,
          text("stack overflow: a call needs ", kStackReserve >> 10, " KiB of this thread's stack to be free")};
}

Fault access_fault(const AddressSpace& space, Word pointer, Word size, abi::Permission permission) {
  const std::string access = access_text(size, permission);
  if (is_near_null(pointer)) {
    return {Reason::kNullPointer,
            text(access, " at offset ", static_cast<std::int64_t>(pointer), " of a null pointer")};
  }
  if (is_sealed(pointer)) {
    return {Reason::kInvalidPointer, text(access, " through ", sealed_text(pointer))};
  }

  const Object object = space.describe(pointer);
  const bool is_its_object = object.kind != Kind::kNothing && is_derived(pointer, object.start);
  if (!(is_its_object && object.is_live) && is_thread_pointer(pointer) && is_another_threads(space, pointer)) {
    return {Reason::kInvalidPointer, text(access, " of another thread's local variable or borrowed array")};
  }
  if (!is_its_object) {
    const bool has_step = is_thread_pointer(pointer) || abi::step_of(pointer) - 1 < abi::kSteps;
    if (object.start == 0 || object.kind == Kind::kGlobal || !has_step) {
      return {Reason::kInvalidPointer, text(access, " through ", hexadecimal(pointer), ", which points to no object")};
    }
    return {Reason::kUseAfterFree, text(access, " of ", stale_text(space, pointer))};
  }

  const Word offset = pointer - object.start;
  const std::string message = text(access, " at offset ", static_cast<std::int64_t>(offset), " of ", name_of(object));
  if (!object.is_live) {
    return {Reason::kUseAfterFree, message + ending_text(object.kind)};
  }
  if (offset > object.size || size > object.size - offset) {
    return {Reason::kOutOfBounds, message};
  }
  const Permissions granted = space.capability_of(pointer).permissions;
  if ((granted & only(permission)) != 0) {
    return {Reason::kOutOfBounds, message + ", through a pointer to another object"};
  }
  if ((granted & only(abi::Permission::kLoad)) == 0) {
    return {Reason::kPermission, message + ", which allows no access"};
  }
  const bool is_write = permission == abi::Permission::kStore || permission == abi::Permission::kStorePointer;
  const bool is_read_only = (granted & only(abi::Permission::kStore)) == 0;
  return {Reason::kPermission,
          message + (is_write && is_read_only ? ", which is read-only" : ", which may not hold pointers")};
}

Word refuse_free(const AddressSpace& space, const char* function, Word pointer) {
  const Object object = space.describe(pointer);
  std::string what;
  if (is_sealed(pointer)) {
    what = sealed_text(pointer);
  } else if (object.start == 0) {
    what = text(hexadecimal(pointer), ", which points to no object");
  } else if (object.kind == Kind::kNothing || !is_derived(pointer, object.start)) {
    what = stale_text(space, pointer);
  } else if (object.kind != Kind::kAllocation) {
    what = name_of(object) + ", which malloc did not return";
  } else if (pointer != object.start) {
    what = text("a pointer to offset ", static_cast<std::int64_t>(pointer - object.start), " of ", name_of(object));
  } else {
    what = name_of(object) + ", which was already freed";
  }
  throw Fault(Reason::kInvalidFree, text(function, " of ", what));
}

Fault trap_fault(const AddressSpace& space, abi::Trap trap, const HostArguments& words) {
  switch (trap) {
    case abi::Trap::kAccess:
      return access_fault(space, words[0], words[1], static_cast<abi::Permission>(words[2] % abi::kPermissionCount));
    case abi::Trap::kDirectAccess:
      return direct_access_fault(words[0], words[1], words[2]);
    case abi::Trap::kIndirectCall:
      return indirect_call_fault(space.instance.image(), words[0]);
    case abi::Trap::kStackOverflow:
      return {Reason::kStackOverflow, "stack overflow"};
    case abi::Trap::kDivisionByZero:
      return {Reason::kArithmetic, "division by zero"};
    case abi::Trap::kDivisionOverflow:
      return {Reason::kArithmetic, "division of the most negative integer by -1"};
    case abi::Trap::kUnreachable:
      return {Reason::kUndefinedBehavior, "reached a trap, or code that has undefined behaviour"};
    case abi::Trap::kBadJump:
      return {Reason::kUndefinedBehavior, "longjmp or goto to a place that is not part of this call"};
  }
  return {Reason::kUndefinedBehavior, text("trap ", static_cast<std::uint32_t>(trap))};
}

}  // namespace cheri_jni::capability
