#include "jvm/boundary/thread_state.h"

#include <atomic>
#include <memory>

#include "jvm/boundary/function_table.h"
#include "jvm/boundary/jvm.h"

namespace cheri_jni::boundary {

ThreadState& ThreadState::create() {
  static std::atomic<std::uint64_t> last_number = 0;
  struct Owner {
    ~Owner() { delete std::exchange(current_, nullptr); }
  };
  static thread_local const Owner owner;
  current_ = new ThreadState(++last_number);
  return *current_;
}

bool ThreadState::find_if_carrier(JNIEnv* env) {
  jthread thread = nullptr;
  check_jvmti(jvm.jvmti->GetCurrentThread(&thread));
  return is_carrier_.emplace(is_virtual_thread(env, LocalReference(env, thread).get()));
}

bool is_virtual_thread(JNIEnv* env, jobject thread) {
  constexpr jint kFirstVersionWithVirtualThreads = 0x00130000;
  using IsVirtualThread = jboolean (*)(JNIEnv*, jobject);
  return jvm.jni_version >= kFirstVersionWithVirtualThreads &&
         reinterpret_cast<const IsVirtualThread*>(env->functions)[kIsVirtualThread.index](env, thread);
}

}  // namespace cheri_jni::boundary
