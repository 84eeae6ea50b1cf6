// Sealing and unsealing a call's references.
#include "jvm/boundary/call/call.h"
#include "jvm/jdk/hotspot.h"

namespace cheri_jni::boundary {

void Call::fail_for_null(Untrusted<jobject> handle) {
  fail(Reason::kNullPointer,
       handle.is_null() ? "a reference that must not be null is null" : "a weak reference's object has been collected");
}

[[gnu::noinline]] void Call::throw_for_null() { throw_java(java(), "java/lang/NullPointerException"); }

bool Call::is_valid(Untrusted<jobject> handle) {
  const Word word = handle.unchecked();
  if (!has_handle_tag(word)) {
    return false;
  }
  if (const Local* local = thread_.locals.find(word)) {
    return local->epoch == epoch_;
  }
  const ResourceTable* table = context_.table_if_any();
  return table != nullptr && table->globals.find(word) != nullptr;
}

[[gnu::noinline]] Object Call::unseal_other(Word handle) {
  if (handle == 0) {
    return {};
  }
  if (!has_handle_tag(handle)) {
    fail(Reason::kInvalidHandle, hexadecimal(handle), " is not a reference");
  }
  if (kind_of(handle) == HandleKind::kMember) {
    fail(Reason::kInvalidHandle, "a field or method ID was given in place of a reference");
  }
  if (kind_of(handle) != HandleKind::kLocal) {
    ResourceTable* table = context_.table_if_any();
    if (PinnedGlobal global = table != nullptr ? table->globals.find(handle) : nullptr) {
      return {env_, std::move(global)};
    }
    fail(Reason::kInvalidHandle, "a global reference has been deleted or revoked, or was never this sandbox's");
  }
  Local* local = thread_.locals.find(handle);
  if (local == nullptr || local->epoch != epoch_) {
    fail(Reason::kInvalidHandle,
         "a local reference has ended, or was never this thread's. To keep one after its call returns, use "
         "NewGlobalRef");
  }
  // It is an enclosing call's. JNI allows that, but -Xcheck:jni would end the JVM.
  if (jdk::hotspot.checks_jni) {
    fail(Reason::kInvalidHandle, "a local reference is an enclosing call's, which -Xcheck:jni does not allow");
  }
  return {env_, *local};
}

void Call::require_type(const Object& object, const DeclaredType& type, const JavaClass& user) {
  if (!object || type.admits_any_object()) {
    return;
  }
  if (type.kind() != ObjectKind::kUnknown && type.kind() != ObjectKind::kObjectArray) {
    if (!object.is(type.kind())) {
      object.fail_as_not(type.name());
    }
    return;
  }
  const JavaClass* expected = type.resolved();
  static_cast<void>(object.as_instance_of(expected != nullptr ? *expected : type.resolve(java(), user)));
}

// The JVM ignores the result of a method that throws, and C often returns rubbish then.
jobject Call::unseal_result(Untrusted<jobject> handle, const DeclaredType& type) {
  if (has_exception()) {
    return nullptr;
  }
  catch_up_with_epoch();
  try {
    const Object object = unseal_or_null(handle);
    require_type(object, type, *native_owner_);
    return !object || object.local() != nullptr ? object.get() : env_->NewLocalRef(object.get());
  } catch (const JavaThrew&) {
    return nullptr;
  } catch (const Fault& fault) {
    fail(fault.reason(), "the native method's result: ", fault.what());
  }
}

void Call::require_room_for_local() {
  constexpr std::uint64_t kGuaranteedLocals = 16;
  const std::uint64_t in_use = locals_in_use();
  if (in_use >= context_.quota.limit()) {
    fail(Reason::kLimitExceeded, "the call holds ", context_.quota.limit(),
         " local references and frames, which is its limit. To allow more, raise `references` in its policy");
  }
  if (in_use >= kGuaranteedLocals && policy().log_sloppy_jni && in_use >= extras().planned_locals) {
    library().note(ToleratedUse::kUnplannedLocals);
  }
}

Word Call::seal(jobject local, const ObjectFacts& facts) {
  if (local == nullptr) {
    return 0;
  }
  require_room_for_local();
  Local& sealed = thread_.locals.add(local, epoch_, thread_.frame);
  sealed.facts = facts;
  return sealed.handle;
}

// An argument's reference is a slot of the JVM's frame. A synchronized method unlocks through it.
void Call::delete_local(Local& local) {
  if (!local.is_argument) {
    thread_.arrays.before_deleting(env_, local.object);
    env_->DeleteLocalRef(local.object);
  }
  thread_.locals.remove(local);
}

// Frames are ours alone, so no capacity that a sandbox asks for reaches the JVM.
void Call::push_frame() {
  require_room_for_local();
  ++thread_.frame;
}

void Call::pop_frame() {
  if (thread_.frame == first_frame_) {
    library().note(ToleratedUse::kUnmatchedPop);
    return;
  }
  while (thread_.locals.newest()->frame == thread_.frame) {
    delete_local(*thread_.locals.newest());
  }
  --thread_.frame;
}

}  // namespace cheri_jni::boundary
