// JNI's functions on references, frames and monitors.
#include <limits>

#include "jvm/boundary/call/call.h"
#include "jvm/boundary/call_watcher.h"
#include "jvm/boundary/functions/function_table.h"
#include "jvm/jdk/hotspot.h"

namespace cheri_jni::boundary {
namespace {

jobjectRefType get_object_ref_type(Call& call, Untrusted<jobject> handle) {
  if (!call.references.is_valid(handle)) {
    return JNIInvalidRefType;
  }
  const std::optional<HandleKind> kind = claimed_kind(handle);
  return kind == HandleKind::kLocal    ? JNILocalRefType
         : kind == HandleKind::kGlobal ? JNIGlobalRefType
                                       : JNIWeakGlobalRefType;
}

Word new_local_ref(Call& call, Untrusted<jobject> handle) {
  const Object object = call.unseal_or_null(handle);
  return object ? call.seal(call.jni()->NewLocalRef(object.get()), object.facts().snapshot()) : 0;
}

// What it costs the sandbox to keep the object beyond the call that had to afford it.
std::uint64_t made_bytes_of(Call& call, const Object& object) {
  if (!object.facts().is_made_by_sandbox) {
    return 0;
  }
  const ObjectKind kind = object.facts().kind;
  return kind == ObjectKind::kString
             ? call.jni()->GetStringLength(object.as_string())
             : object.array_length() * size_in_array(is_primitive_array(kind) ? element_of(kind) : Type::kObject);
}

std::uint64_t require_room_to_keep(Call& call, const Object& object) {
  const std::uint64_t bytes = made_bytes_of(call, object);
  if (bytes != 0 && call.context().table().globals.made_bytes() + bytes > call.policy().limits.memory) {
    fail(Reason::kLimitExceeded,
         "the Java arrays and strings that the sandbox has made and keeps would pass its limit of ",
         call.policy().limits.memory, " bytes. To allow it, raise memory=");
  }
  return bytes;
}

template <Strength strength>
Word new_global_ref(Call& call, Untrusted<jobject> handle) {
  const Object object = call.unseal_or_null(handle);
  if (!object) {
    return 0;
  }
  const std::uint64_t made_bytes = strength == Strength::kStrong ? require_room_to_keep(call, object) : 0;
  if (CallWatcher* watcher = CallWatcher::of(call.context().interface)) [[unlikely]] {
    watcher->keep(object.get());
  }
  PinnedGlobal& in_transit = call.extras().global_in_transit;
  in_transit = call.context().table().globals.add(GlobalReference(call.jni(), object.get(), strength),
                                                  object.facts().snapshot(), made_bytes, call.references.epoch());
  // A revocation on another thread may have cleared it already, and null would say that the object is gone.
  const Word made = in_transit->handle;
  if (made == 0) {
    fail(Reason::kInvalidHandle, "the reference has just been revoked");
  }
  return made;
}

[[noreturn]] void refuse_deletion(Call& call, Untrusted<jobject> handle, HandleKind expected) {
  constexpr const char* kKindNames[] = {"local", "global", "weak global"};
  static_cast<void>(call.unseal_or_null(handle));
  fail(Reason::kInvalidHandle, "expected a ", kKindNames[static_cast<int>(expected)], " reference, but got a ",
       kKindNames[static_cast<int>(claimed_kind(handle).value_or(expected))], " one");
}

template <HandleKind kind>
void delete_global_ref(Call& call, Untrusted<jobject> handle) {
  if (!handle.is_null() && (claimed_kind(handle) != kind || !call.context().table().globals.remove(handle))) {
    refuse_deletion(call, handle, kind);
  }
}

// HotSpot takes a second deletion. An enclosing call may be using its own references, so those stay too.
void delete_local_ref(Call& call, Untrusted<jobject> handle) {
  if (handle.is_null()) {
    return;
  }
  if (Local* local = call.references.find_own(handle)) {
    call.references.remove(call.jni(), *local);
  } else if (claimed_kind(handle) == HandleKind::kLocal) {
    call.log().note(ToleratedUse::kEndedLocalDeleted);
  } else {
    refuse_deletion(call, handle, HandleKind::kLocal);
  }
}

bool is_same_object(Call& call, Untrusted<jobject> first, Untrusted<jobject> second) {
  return call.jni()->IsSameObject(call.unseal_or_null(first).get(), call.unseal_or_null(second).get());
}

// As on HotSpot, a capacity reserves nothing. The policy's limit applies to the references that are really made.
jint ensure_local_capacity(Call& call, GuestInteger<jint> given) {
  const std::optional<jint> capacity = given.between(0, std::numeric_limits<jint>::max());
  const std::int64_t largest = jdk::hotspot.largest_local_capacity;
  if (!capacity || (largest > 0 && *capacity > largest)) {
    return JNI_ERR;
  }
  call.track(&UseTracker::plan_locals, call.references.in_use() + *capacity + 1);
  return JNI_OK;
}

jint push_local_frame(Call& call, GuestInteger<jint> capacity) {
  const jint status = ensure_local_capacity(call, capacity);
  if (status == JNI_OK) {
    call.push_frame();
  }
  return status;
}

Word pop_local_frame(Call& call, Untrusted<jobject> handle) {
  LocalReference result;
  ObjectFacts facts;
  if (const Object object = call.unseal_or_null(handle)) {
    result = LocalReference(call.jni(), call.jni()->NewLocalRef(object.get()));
    facts = object.facts().snapshot();
  }
  if (!call.references.pop_frame(call.jni())) {
    call.log().note(ToleratedUse::kUnmatchedPop);
  }
  return call.seal(result.release(), facts);
}

// A call that has used monitors has extras, and so tells them when it ends.
Monitors& monitors_of(Call& call) {
  static_cast<void>(call.extras());
  return call.thread().monitors;
}

jint monitor_enter(Call& call, Untrusted<jobject> handle) {
  const Object object = call.unseal_or_throw(handle);
  const Permitted<Locking> locking = call.access().permit_locking(call.java(), object);
  const std::uint64_t made_bytes = made_bytes_of(call, object);
  return monitors_of(call).enter(call.java(), locking, made_bytes, call.context(), call.references.first_frame());
}

jint monitor_exit(Call& call, Untrusted<jobject> handle) {
  const Object object = call.unseal_or_throw(handle);
  return monitors_of(call).exit(call.java(), object.get(), call.context());
}

}  // namespace

void add_reference_functions(FunctionTable& table) {
  table.add<get_object_ref_type>(CHERI_JNI_SLOT(GetObjectRefType));
  table.add<new_local_ref>(CHERI_JNI_SLOT(NewLocalRef));
  table.add<new_global_ref<Strength::kStrong>>(CHERI_JNI_SLOT(NewGlobalRef));
  table.add<new_global_ref<Strength::kWeak>>(CHERI_JNI_SLOT(NewWeakGlobalRef));
  table.add<delete_local_ref>(CHERI_JNI_SLOT(DeleteLocalRef)).pending(WhenPending::kAllowed);
  table.add<delete_global_ref<HandleKind::kGlobal>>(CHERI_JNI_SLOT(DeleteGlobalRef)).pending(WhenPending::kAllowed);
  table.add<delete_global_ref<HandleKind::kWeak>>(CHERI_JNI_SLOT(DeleteWeakGlobalRef)).pending(WhenPending::kAllowed);
  table.add<is_same_object>(CHERI_JNI_SLOT(IsSameObject)).pending(WhenPending::kSetAside);
  table.add<ensure_local_capacity>(CHERI_JNI_SLOT(EnsureLocalCapacity));
  table.add<push_local_frame>(CHERI_JNI_SLOT(PushLocalFrame)).pending(WhenPending::kAllowed);
  table.add<pop_local_frame>(CHERI_JNI_SLOT(PopLocalFrame)).pending(WhenPending::kSetAside);
  table.add<monitor_enter>(CHERI_JNI_SLOT(MonitorEnter)).gives_status();
  table.add<monitor_exit>(CHERI_JNI_SLOT(MonitorExit)).gives_status().pending(WhenPending::kSetAside);
}

}  // namespace cheri_jni::boundary
