// JNI's functions on references, frames and monitors.
#include <algorithm>

#include "jvm/boundary/call.h"
#include "jvm/boundary/function_table.h"
#include "jvm/boundary/guest_input.h"

namespace cheri_jni::boundary {
namespace {

jobjectRefType get_object_ref_type(Call& call, Untrusted<jobject> handle) {
  static_cast<void>(call.unseal_or_null(handle));
  if (handle.is_null()) {
    return JNIInvalidRefType;
  }
  const HandleKind kind = kind_of(handle.unchecked());
  return kind == HandleKind::kLocal    ? JNILocalRefType
         : kind == HandleKind::kGlobal ? JNIGlobalRefType
                                       : JNIWeakGlobalRefType;
}

Word new_local_ref(Call& call, Untrusted<jobject> handle) {
  const Object object = call.unseal_or_null(handle);
  return object ? call.seal(call.jni()->NewLocalRef(object.get()), object.knowledge().snapshot()) : 0;
}

// What a global reference to the object costs the sandbox: it outlives the call that had to afford it.
std::uint64_t require_room_to_keep(Call& call, const Object& object) {
  if (!object.knowledge().is_made_by_sandbox) {
    return 0;
  }
  const Sort sort = object.knowledge().sort;
  const std::uint64_t bytes =
      sort == Sort::kString
          ? call.jni()->GetStringLength(object.as_string())
          : object.array_length() * size_in_array(is_primitive_array(sort) ? element_of(sort) : Type::kObject);
  if (call.realm().ledger().globals.made_bytes() + bytes > call.policy().limits.memory) {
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
  PinnedGlobal& in_transit = call.extras().global_in_transit;
  in_transit = call.realm().ledger().globals.add(GlobalReference(call.jni(), object.get(), strength),
                                                 object.knowledge().snapshot(), made_bytes, call.epoch());
  return in_transit->handle;
}

template <HandleKind kind>
void delete_ref(Call& call, Untrusted<jobject> handle) {
  constexpr const char* kKindNames[] = {"local", "global", "weak global"};
  const Word word = handle.unchecked();
  if (handle.is_null() ||
      (kind != HandleKind::kLocal && kind_of(word) == kind && call.realm().ledger().globals.remove(word))) {
    return;
  }
  const Object object = call.unseal_or_null(handle);
  if (kind_of(word) != kind || object.local() == nullptr) {
    fail(Reason::kInvalidHandle, "expected a ", kKindNames[static_cast<int>(kind)], " reference, but got a ",
         kKindNames[static_cast<int>(kind_of(word))], " one");
  }
  if (object.local()->frame < call.first_frame()) {
    fail(Reason::kJniMisuse, "the local reference is an enclosing call's, which may be using it");
  }
  call.delete_local(*object.local());
}

bool is_same_object(Call& call, Untrusted<jobject> first, Untrusted<jobject> second) {
  return call.jni()->IsSameObject(call.unseal_or_null(first).get(), call.unseal_or_null(second).get());
}

jint ensure_local_capacity(Call& call, jint capacity) {
  const std::uint64_t planned = call.locals_in_use() + require_size(capacity, "the capacity");
  if (planned > call.realm().quota.limit()) {
    if (call.has_exception()) {
      return JNI_ERR;
    }
    throw_java(call.java(), "java/lang/OutOfMemoryError",
               text("a sandbox's call may hold at most ", call.realm().quota.limit(), " local references"));
  }
  if (call.policy().log_sloppy_jni) {
    call.extras().planned_locals = std::max(call.extras().planned_locals, planned + 1);
  }
  return JNI_OK;
}

jint push_local_frame(Call& call, jint capacity) {
  const jint status = ensure_local_capacity(call, capacity);
  if (status == JNI_OK) {
    call.push_frame();
  }
  return status;
}

Word pop_local_frame(Call& call, Untrusted<jobject> handle) {
  LocalReference result;
  Knowledge knowledge;
  if (const Object object = call.unseal_or_null(handle)) {
    result = LocalReference(call.jni(), call.jni()->NewLocalRef(object.get()));
    knowledge = object.knowledge().snapshot();
  }
  call.pop_frame();
  return call.seal(result.release(), knowledge);
}

jint monitor_enter(Call& call, Untrusted<jobject> handle) {
  const Object object = call.unseal(handle);
  if (object.is(Sort::kClass)) {
    call.reach().require_class_lock(call.java(), object.denoted_type());
  }
  Monitors& monitors = call.thread().monitors;
  if (monitors.size() - call.extras().first_monitor >= call.realm().quota.limit()) {
    fail(Reason::kLimitExceeded, "the call holds ", call.realm().quota.limit(), " monitors, which is its limit");
  }
  return monitors.enter(call.java(), object.get(), call.realm().instance);
}

jint monitor_exit(Call& call, Untrusted<jobject> handle) {
  return call.thread().monitors.exit(call.java(), call.unseal(handle).get(), call.extras().first_monitor);
}

}  // namespace

void add_reference_functions(FunctionTable& table) {
  table.add<get_object_ref_type>(CHERI_JNI_SLOT(GetObjectRefType));
  table.add<new_local_ref>(CHERI_JNI_SLOT(NewLocalRef));
  table.add<new_global_ref<Strength::kStrong>>(CHERI_JNI_SLOT(NewGlobalRef));
  table.add<new_global_ref<Strength::kWeak>>(CHERI_JNI_SLOT(NewWeakGlobalRef));
  table.add<delete_ref<HandleKind::kLocal>>(CHERI_JNI_SLOT(DeleteLocalRef)).pending(WhenPending::kAllowed);
  table.add<delete_ref<HandleKind::kGlobal>>(CHERI_JNI_SLOT(DeleteGlobalRef)).pending(WhenPending::kAllowed);
  table.add<delete_ref<HandleKind::kWeak>>(CHERI_JNI_SLOT(DeleteWeakGlobalRef)).pending(WhenPending::kAllowed);
  table.add<is_same_object>(CHERI_JNI_SLOT(IsSameObject)).pending(WhenPending::kSetAside);
  table.add<ensure_local_capacity>(CHERI_JNI_SLOT(EnsureLocalCapacity)).gives_status();
  table.add<push_local_frame>(CHERI_JNI_SLOT(PushLocalFrame)).gives_status().pending(WhenPending::kAllowed);
  table.add<pop_local_frame>(CHERI_JNI_SLOT(PopLocalFrame)).pending(WhenPending::kSetAside);
  table.add<monitor_enter>(CHERI_JNI_SLOT(MonitorEnter)).gives_status();
  table.add<monitor_exit>(CHERI_JNI_SLOT(MonitorExit)).gives_status().pending(WhenPending::kSetAside);
}

}  // namespace cheri_jni::boundary
