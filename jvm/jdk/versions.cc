#include "jvm/jdk/versions.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/support/once.h"

namespace cheri_jni::jdk {

bool reads_attach_arguments(jint version) {
  constexpr jint kVersions[] = {0x10002, 0x10004,  0x10006,  0x10008,  0x90000,
                                0xA0000, 0x130000, 0x140000, 0x150000, 0x180000};
  return version == jni_version || (version < jni_version && std::ranges::count(kVersions, version) != 0);
}

bool is_virtual_thread(JNIEnv* env, jobject thread) {
  constexpr jint kFirstVersionWithVirtualThreads = 0x00130000;
  using IsVirtualThread = jboolean (*)(JNIEnv*, jobject);
  return jni_version >= kFirstVersionWithVirtualThreads &&
         reinterpret_cast<const IsVirtualThread*>(env->functions)[kIsVirtualThreadIndex](env, thread);
}

void watch_thread_end(JNIEnv* env, jvmtiEventThreadEnd at_end) {
  constexpr int kVirtualThreadEnd = 88;
  constexpr std::size_t kCanSupportVirtualThreads = 44;
  static Once watches_platform_threads;
  static Once watches_virtual_threads;

  watches_platform_threads.run([&] {
    std::array<jvmtiEventThreadEnd, kVirtualThreadEnd + 1 - JVMTI_MIN_EVENT_TYPE_VAL> callbacks{};
    callbacks[JVMTI_EVENT_THREAD_END - JVMTI_MIN_EVENT_TYPE_VAL] = callbacks.back() = at_end;
    jvm.jvmti->SetEventCallbacks(reinterpret_cast<const jvmtiEventCallbacks*>(callbacks.data()), sizeof(callbacks));
    jvm.jvmti->SetEventNotificationMode(JVMTI_ENABLE, JVMTI_EVENT_THREAD_END, nullptr);
  });
  const ExceptionSetAside set_aside(env);
  jthread self = nullptr;
  if (jvm.jvmti->GetCurrentThread(&self) == JVMTI_ERROR_NONE &&
      is_virtual_thread(env, LocalReference(env, self).get())) {
    watches_virtual_threads.run([] {
      const auto capabilities =
          std::bit_cast<jvmtiCapabilities>(std::array{std::uint64_t{1} << kCanSupportVirtualThreads, std::uint64_t{0}});
      jvm.jvmti->AddCapabilities(&capabilities);
      jvm.jvmti->SetEventNotificationMode(JVMTI_ENABLE, static_cast<jvmtiEvent>(kVirtualThreadEnd), nullptr);
    });
  }
}

}  // namespace cheri_jni::jdk
