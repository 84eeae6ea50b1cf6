#include "jvm/jdk/threads.h"

#include <thread>
#include <utility>

#include "jvm/jdk/jni_support.h"

namespace cheri_jni::jdk {
namespace {

jrawMonitorID sleep_monitor;

}  // namespace

void prepare_threads() { check_jvmti(jvm.jvmti->CreateRawMonitor("cheri-jni sleep", &sleep_monitor)); }

JNIEnv* attach_as_daemon(const char* name) {
  JavaVMAttachArgs attachment{JNI_VERSION_10, const_cast<char*>(name), nullptr};
  void* env = nullptr;
  while (jvm.machine->AttachCurrentThreadAsDaemon(&env, &attachment) != JNI_OK) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  return static_cast<JNIEnv*>(env);
}

void sleep_as_java(std::chrono::milliseconds time) {
  jvm.jvmti->RawMonitorEnter(sleep_monitor);
  jvm.jvmti->RawMonitorWait(sleep_monitor, time.count());
  jvm.jvmti->RawMonitorExit(sleep_monitor);
}

void start_daemon(const char* name, std::chrono::milliseconds pause, std::function<void(JNIEnv*)> step) {
  std::thread([name, pause, step = std::move(step)] {
    JNIEnv* env = attach_as_daemon(name);
    while (true) {
      sleep_as_java(pause);
      try {
        step(env);
      } catch (const std::exception& error) {
        log_line(text(name, ": ", error.what()));
      }
    }
  }).detach();
}

}  // namespace cheri_jni::jdk
