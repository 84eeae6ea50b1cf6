// The boundary as a whole: its start, its libraries, and what is freed in the background.
#include "jvm/boundary/boundary.h"

#include <list>
#include <mutex>

#include "jvm/boundary/call/allocations.h"
#include "jvm/boundary/entry/context.h"
#include "jvm/boundary/resources/exports.h"
#include "jvm/jdk/classes.h"
#include "jvm/jdk/direct_buffer.h"
#include "jvm/jdk/hotspot.h"
#include "jvm/jdk/versions.h"
#include "libcheri-jni/support/fence.h"

namespace cheri_jni::boundary {
namespace {

std::mutex all_libraries_mutex;
[[clang::no_destroy]] std::vector<LibraryState*> all_libraries;

template <typename Action>
void with_origin_of(JNIEnv* env, jclass given, const Action& action) {
  const JavaClass& type = JavaClass::of(env, given);
  try {
    action(type);
  } catch (const JavaThrew&) {
    fail(Reason::kUnavailable, "cannot tell which jar ", type.name(), " came from");
  }
}

class CheckedLibrary final : public Library {
 public:
  CheckedLibrary(const SandboxClass& code, Authority& authority, Delegate& delegate)
      : state_(code, authority, delegate) {
    const std::lock_guard lock(all_libraries_mutex);
    all_libraries.push_back(&state_);
  }
  ~CheckedLibrary() override {
    const std::lock_guard lock(all_libraries_mutex);
    std::erase(all_libraries, &state_);
  }

  void add_owner_class(JNIEnv* env, jclass owner) override {
    with_origin_of(env, owner, [&](const JavaClass& type) { state_.access.add_owner_class(env, type); });
  }
  void add_exporting_class(JNIEnv* env, jclass declaring) override {
    with_origin_of(env, declaring, [&](const JavaClass& type) {
      state_.access.add_owner_class(env, state_.access.permit_exporting(env, type).type);
    });
  }
  std::unique_ptr<JniContext> create_context(Instance& instance) override {
    return std::make_unique<CheckedContext>(state_, instance);
  }

 private:
  LibraryState state_;
};

// Ends the IDs of unloaded classes' members, and frees their records later: see MemberScope. On one thread.
void forget_unloaded_classes(JNIEnv* env) {
  struct Batch {
    std::vector<std::unique_ptr<const JavaClass>> classes;
    std::vector<std::unique_ptr<Member>> members;
    GracePeriod grace;
  };
  [[clang::no_destroy]] static std::list<Batch> waiting;
  if (const ClassSet unloaded = JavaClass::take_unloaded(env); !unloaded.empty()) {
    Batch& batch = waiting.emplace_back();
    const std::lock_guard lock(all_libraries_mutex);
    for (LibraryState* library : all_libraries) {
      library->members.forget(unloaded, batch.members);
      library->access.forget(unloaded);
    }
    batch.grace = GracePeriod::begin();
    thread_presences.for_each([&](ThreadPresence& thread) { batch.grace.await(thread.members); });
    for (const JavaClass* type : unloaded) {
      batch.classes.emplace_back(type);
    }
  }
  waiting.remove_if([](Batch& batch) { return batch.grace.is_over(); });
}

}  // namespace

std::unique_ptr<Library> Library::create(const SandboxClass& code, Authority& authority, Delegate& delegate) {
  return std::make_unique<CheckedLibrary>(code, authority, delegate);
}

void on_agent_load(JavaVM* vm) {
  jvm.machine = vm;
  // Unsafe's natives are bound by the first Java code that runs. Only an early start lets JVMTI name them then.
  jvmtiCapabilities capabilities{};
  capabilities.can_tag_objects = 1;
  capabilities.can_get_monitor_info = 1;
  capabilities.can_generate_early_vmstart = 1;
  if (vm->GetEnv(reinterpret_cast<void**>(&jvm.jvmti), JVMTI_VERSION_11) != JNI_OK ||
      jvm.jvmti->AddCapabilities(&capabilities) != JVMTI_ERROR_NONE) {
    throw SetupError("this JVM's tool interface cannot tag objects, inspect monitors or start early");
  }
}

void* on_native_bind(JNIEnv* /*env*/, jmethodID method, void* address) {
  return jdk::wrap_if_memory_native(method, address);
}

void prepare(JNIEnv* env) {
  static std::mutex mutex;
  static bool is_prepared = false;
  const std::lock_guard lock(mutex);
  if (is_prepared) {
    return;
  }
  try {
    prepare_fences();
    jdk::read_hotspot_flags();
    jdk::jni_version = env->GetVersion();
    jdk::prepare_classes(env);
    jdk::DirectBuffer::prepare(env);
    Allocations::prepare(env);
  } catch (const JavaThrew&) {
    env->ExceptionClear();
    throw SetupError("cannot load the JDK's classes that the JNI boundary needs");
  }
  is_prepared = true;
}

void exit_orphaned_monitors(JNIEnv* env) noexcept {
  if (Monitors::are_any_kept()) {
    ThreadState::current().monitors.exit_orphans(env);
  }
}

void collect_orphans(JNIEnv* env) {
  Exports::collect_all(env);
  forget_unloaded_classes(env);
  GlobalReference::delete_orphans(env);
  jdk::finish_deferred_frees(env);
}

}  // namespace cheri_jni::boundary
