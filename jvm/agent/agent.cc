// The agent's entry point, and the JVM's events.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <thread>

#include "jvm/agent/dispatch/application_policy.h"
#include "jvm/agent/half/halves.h"
#include "jvm/agent/instance/domain.h"
#include "jvm/agent/lifecycle/jvm_exit.h"
#include "jvm/agent/lifecycle/object_scope.h"
#include "jvm/agent/loading/annotated_classes.h"
#include "jvm/agent/loading/libraries.h"
#include "jvm/agent/loading/own_files.h"
#include "jvm/agent/reporting/exceptions.h"
#include "jvm/agent/reporting/monitoring.h"
#include "jvm/agent/restart/restarts.h"
#include "jvm/boundary/boundary.h"
#include "jvm/jdk/class_archives.h"
#include "jvm/jdk/direct_memory.h"
#include "jvm/jdk/features.h"
#include "jvm/jdk/introspection.h"
#include "jvm/jdk/threads.h"
#include "libcheri-jni/capability/load.h"
#include "libcheri-jni/support/fence.h"
#include "libcheri-jni/support/text.h"

// Where the agent's other files are, if they are not beside it. Only jvm/bundle sets it.
extern "C" {
JNIEXPORT const char* (*cheri_jni_find_file)(const char* name);
}

namespace cheri_jni::agent {
namespace {

// For steps that decide whether native code is confined. If one fails, carrying on could run that code unconfined.
template <typename Step>
void or_exit(const Step& step) noexcept {
  try {
    step();
  } catch (const std::exception& error) {
    // JVMTI stops answering once another thread has begun the exit, whose status must stand.
    while (jdk::phase() == JVMTI_PHASE_DEAD) {
      pause();
    }
    log_line(error.what());
    std::_Exit(1);
  }
}

// Before any other agent's Java code, which could load a class that needs ours.
void JNICALL on_start(jvmtiEnv* /*jvmti*/, JNIEnv* env) {
  or_exit([&] {
    if (jdk::has_own_class_archive()) {
      jdk::define_boot_classes(env, own_file("boot.jar"));
    }
  });
}

void JNICALL on_initialized(jvmtiEnv* /*jvmti*/, JNIEnv* env, jthread /*thread*/) {
  or_exit([&] {
    jdk::notice_early_classes(env);
    prepare_exceptions(env);
    prepare_application_policy(env);
    prepare_monitoring(env);
  });
}

void JNICALL on_death(jvmtiEnv* jvmti, JNIEnv* env) {
  const auto attempt = [](const auto& step) {
    try {
      step();
    } catch (const std::exception& error) {
      log_line(error.what());
    }
  };
  // With no Java frames, this is the thread whose main has returned. It would end before the process exits.
  if (jint frames = 0; jvmti->GetFrameCount(nullptr, &frames) == JVMTI_ERROR_NONE && frames == 0) {
    attempt(end_thread_early);
  }
  attempt(finish_all_at_exit);  // First, so that what the handlers use is learned too.
  attempt([] { application->configuration->finish(); });
  attempt([&] { jdk::write_class_archive(env); });
}

void JNICALL on_class_file(jvmtiEnv* jvmti, JNIEnv* env, jclass redefined, jobject loader, const char* name,
                           jobject domain, jint size, const unsigned char* bytes, jint* new_size,
                           unsigned char** new_bytes) {
  const std::string_view file(reinterpret_cast<const char*>(bytes), size);
  or_exit([&] {
    if (redefined == nullptr) {
      note_class_file(env, loader, name, file);
    }
    const std::string checked = add_checks(env, {name == nullptr ? "" : name, loader, domain}, file);
    if (!checked.empty()) {
      *new_size = static_cast<jint>(checked.size());
      check_jvmti(jvmti->Allocate(*new_size, new_bytes));
      std::ranges::copy(checked, *new_bytes);
    }
  });
}

void JNICALL on_class_prepared(jvmtiEnv* /*jvmti*/, JNIEnv* env, jthread /*thread*/, jclass prepared) {
  or_exit([&] {
    note_class_prepared();
    bind_annotated_methods(env, prepared);
    jdk::notice_class(prepared);
  });
}

void JNICALL on_bind(jvmtiEnv* /*jvmti*/, JNIEnv* env, jthread /*thread*/, jmethodID method, void* address,
                     void** new_address) {
  or_exit([&] {
    void* stub = env == nullptr ? nullptr : annotated_stub(env, method);
    if (stub == nullptr) {
      stub = library_stub(env, method, address);
    }
    *new_address = stub != nullptr ? stub : boundary::on_native_bind(env, method, address);
  });
}

void listen() {
  jvmtiCapabilities capabilities{};
  capabilities.can_generate_native_method_bind_events = 1;
  jvmtiEventCallbacks callbacks{};
  callbacks.VMStart = on_start;
  callbacks.VMInit = on_initialized;
  callbacks.VMDeath = on_death;
  callbacks.ClassFileLoadHook = on_class_file;
  callbacks.ClassPrepare = on_class_prepared;
  callbacks.NativeMethodBind = on_bind;
  callbacks.ThreadStart = [](jvmtiEnv*, JNIEnv*, jthread) { capability::unblock_signals(); };  // Also as one attaches.
  jdk::new_jvmti_environment(
      capabilities, callbacks,
      {JVMTI_EVENT_VM_START, JVMTI_EVENT_VM_INIT, JVMTI_EVENT_VM_DEATH, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK,
       JVMTI_EVENT_CLASS_PREPARE, JVMTI_EVENT_NATIVE_METHOD_BIND, JVMTI_EVENT_THREAD_START});
}

std::string own_directory() {
  Dl_info self{};
  dladdr(&own_file, &self);
  const std::unique_ptr<char, decltype(&std::free)> path(realpath(self.dli_fname, nullptr), &std::free);
  if (path == nullptr) {
    throw SetupError(text("cannot find the agent's own file, ", self.dli_fname, ": ", error_text(errno)));
  }
  const std::string_view file = path.get();
  return std::string(file.substr(0, file.rfind('/')));
}

// On the boot class path, every class loader sees the same API, and a security manager trusts it.
void add_api_to_class_path() {
  const std::string jar = own_file("boot.jar");
  if (access(jar.c_str(), R_OK) != 0) {
    throw SetupError(text("the installation is incomplete: ", jar, ": ", error_text(errno)));
  }
  if (!jdk::has_own_class_archive()) {
    check_jvmti(jvm.jvmti->AddToBootstrapClassLoaderSearch(jar.c_str()));
  }
}

void load(JavaVM* vm, std::string_view options) {
  // The JVM loads the agent once for each flag, as when JAVA_TOOL_OPTIONS has one too. Their options add up.
  static std::string all_options;
  all_options += text(all_options.empty() || options.empty() ? "" : ",", options);
  application = std::make_shared<Domain>("", Configuration::parse(all_options));
  if (application->configuration->has_library_patterns()) {
    jdk::share_direct_buffers();
  }
  if (jvm.machine != nullptr) {
    return;
  }
  jvm.machine = vm;
  listen();
  boundary::on_agent_load(vm);
  if (cheri_jni_find_file != nullptr) {
    own_file = cheri_jni_find_file;
  } else {
    own_file = [directory = own_directory()](const char* name) { return text(directory, '/', name); };
  }
  jdk::prepare_threads();
  prepare_fences();
  // The first use waits some 15 ms in the kernel. That can pass while the JVM starts, and not in a call or at the exit.
  std::thread(heavy_fence).detach();
  add_api_to_class_path();
  prepare_object_scope();
  intercept_library_loading();
}

}  // namespace
}  // namespace cheri_jni::agent

extern "C" JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM* vm, char* options, void* reserved) {
  // Two copies would each replace the other's hooks. So the one that the loader saw first takes the options of both.
  void* first = dlopen("libcheri-jni.so", RTLD_LAZY | RTLD_NOLOAD);
  if (first != nullptr && dlsym(first, "cheri_jni_find_file") != &cheri_jni_find_file) {
    return reinterpret_cast<decltype(&Agent_OnLoad)>(dlsym(first, "Agent_OnLoad"))(vm, options, reserved);
  }
  // Exits by itself: given an error, the JVM would add its own message on standard output.
  cheri_jni::agent::or_exit([&] { cheri_jni::agent::load(vm, options == nullptr ? "" : options); });
  return JNI_OK;
}
