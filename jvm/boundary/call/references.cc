#include "jvm/boundary/call/references.h"

#include "jvm/jdk/hotspot.h"

namespace cheri_jni::boundary {

bool CallReferences::is_valid(Untrusted<jobject> handle) {
  const Word word = handle.unchecked();
  if (!has_handle_tag(word)) {
    return false;
  }
  if (const Local* local = thread_.locals.find(word)) {
    return local->epoch == epoch_;
  }
  const ResourceTable* table = owner_.table_if_any();
  return table != nullptr && table->globals.find(word) != nullptr;
}

[[gnu::noinline]] Object CallReferences::unseal_other(JNIEnv* env, Word handle) {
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
    ResourceTable* table = owner_.table_if_any();
    if (PinnedGlobal global = table != nullptr ? table->globals.find(handle) : nullptr) {
      return {env, std::move(global)};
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
  return {env, *local};
}

ThreadState& CallReferences::thread_with_room() const {
  if (in_use() >= owner_.quota.limit()) {
    fail(Reason::kLimitExceeded, "the call holds ", owner_.quota.limit(),
         " local references and frames, which is its limit. To allow more, raise `references` in its policy");
  }
  return thread_;
}

[[gnu::always_inline]] Word CallReferences::seal(jobject local, const ObjectFacts& facts) {
  Local& sealed = thread_with_room().locals.add(local, epoch_, thread_.frame);
  sealed.facts = facts;
  return sealed.handle;
}

// An argument's reference is a slot of the JVM's frame. A synchronized method unlocks through it.
void CallReferences::remove(JNIEnv* env, Local& local) {
  if (!local.is_argument) {
    thread_.arrays.before_deleting(env, local.object);
    env->DeleteLocalRef(local.object);
  }
  thread_.locals.remove(local);
}

// Frames are ours alone, so no capacity that a sandbox asks for reaches the JVM.
void CallReferences::push_frame() { ++thread_with_room().frame; }

bool CallReferences::pop_frame(JNIEnv* env) {
  if (thread_.frame == first_frame_) {
    return false;
  }
  while (thread_.locals.newest()->frame == thread_.frame) {
    remove(env, *thread_.locals.newest());
  }
  --thread_.frame;
  return true;
}

void CallReferences::delete_all(JNIEnv* env) {
  while (thread_.locals.newest()->frame >= first_frame_) {
    env->DeleteLocalRef(thread_.locals.newest()->object);
    thread_.locals.remove(*thread_.locals.newest());
  }
  thread_.frame = first_frame_;
}

}  // namespace cheri_jni::boundary
