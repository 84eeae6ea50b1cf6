// The native methods of org.cherijni.Sandboxes. The JVM finds them in the agent, for any class loader.
#include <jni.h>

#include <string>

#include "jvm/agent/dispatch/application_policy.h"
#include "jvm/agent/dispatch/scopes.h"
#include "jvm/agent/lifecycle/object_scope.h"
#include "jvm/agent/lifecycle/sandbox.h"
#include "jvm/agent/loading/sandbox_loader.h"
#include "jvm/agent/reporting/exceptions.h"
#include "jvm/agent/reporting/listeners.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

template <typename Action>
void run_for_java(JNIEnv* env, const Action& action) noexcept {
  run_or_throw(env, "java/lang/IllegalStateException", "", action);
  flush_events(env);
}

bool is_on_search_path(const std::string& name) {
  try {
    return find_on_search_path(*application, name).has_value();
  } catch (const SetupError&) {
    return false;
  }
}

// A sandbox that has not been used yet is in its initial state, but a misspelt name must not pass for one.
template <typename Action>
void for_each_named(JNIEnv* env, jstring given, const Action& action) noexcept {
  run_for_java(env, [&] {
    // This allocates nothing in Java: a runaway call that holds an array may be keeping the collector from running.
    const std::string name = to_modified_utf8(env, given);
    Sandboxes sandboxes = all_sandboxes();
    std::erase_if(sandboxes, [&](const std::shared_ptr<Sandbox>& sandbox) { return !sandbox->answers_to(name); });
    if (sandboxes.empty() && !is_on_search_path(name)) {
      throw_to_java(env, "java/lang/IllegalArgumentException",
                    text("no sandbox is named \"", name,
                         "\": no class that has been used names it, and it is not on the search path"));
    }
    for (const std::shared_ptr<Sandbox>& sandbox : sandboxes) {
      try {
        action(*sandbox);
      } catch (const Fault& fault) {
        throw_to_java(env, name, fault);
        return;
      }
    }
  });
}

// So that the listeners find the library working. A fault that no call has thrown is still due to the application's
// next.
void restart_for_listeners(JNIEnv* env, Sandbox& sandbox) {
  if (!sandbox.restarts.has_started() || sandbox.restarts.state() == State::kBackingOff || !sandbox.code.is_loaded()) {
    return;
  }
  if (const std::unique_ptr<Fault> unthrown = sandbox.global.take_unthrown_fault()) {
    sandbox.restarts.owe(*unthrown);
  }
  try {
    CurrentCall call(sandbox);
    in_held_instance(env, call, sandbox, sandbox.global, [](SandboxInstance& /*instance*/) { return 0; });
  } catch (const Fault&) {
    env->ExceptionClear();  // It has been logged.
  }
}

}  // namespace

extern "C" {

JNIEXPORT jboolean JNICALL Java_org_cherijni_Sandboxes_isPresent(JNIEnv* /*env*/, jclass /*type*/) { return JNI_TRUE; }

JNIEXPORT void JNICALL Java_org_cherijni_Sandboxes_reset(JNIEnv* env, jclass /*type*/, jstring name) {
  for_each_named(env, name, [&](Sandbox& sandbox) { sandbox.reset(env); });
}

JNIEXPORT void JNICALL Java_org_cherijni_Sandboxes_revoke(JNIEnv* env, jclass /*type*/, jstring name) {
  for_each_named(env, name, [](Sandbox& sandbox) { sandbox.revoke(); });
}

JNIEXPORT void JNICALL Java_org_cherijni_Sandboxes_end(JNIEnv* env, jclass /*type*/, jstring name) {
  for_each_named(env, name, [&](Sandbox& sandbox) { sandbox.terminate(env); });
}

JNIEXPORT void JNICALL Java_org_cherijni_Sandboxes_release(JNIEnv* env, jclass /*type*/, jobject owner) {
  run_for_java(env, [&] { close_object(env, owner); });
}

JNIEXPORT jlongArray JNICALL Java_org_cherijni_Sandboxes_measure(JNIEnv* env, jclass /*type*/, jstring name) {
  Figures figures{};
  for_each_named(env, name, [&](Sandbox& sandbox) { sandbox.add_figures_to(figures); });
  jlongArray array = env->ExceptionCheck() ? nullptr : env->NewLongArray(kFigureCount);
  if (array != nullptr) {
    env->SetLongArrayRegion(array, 0, kFigureCount, figures.data());
  }
  return array;
}

JNIEXPORT void JNICALL Java_org_cherijni_Sandboxes_install(JNIEnv* env, jclass /*type*/, jobject checker) {
  run_for_java(env, [&] { install_request_checker(env, checker); });
}

JNIEXPORT void JNICALL Java_org_cherijni_Listeners_subscribe(JNIEnv* env, jclass /*type*/, jobject queue) {
  run_for_java(env, [&] { add_listeners_queue(env, queue); });
}

JNIEXPORT void JNICALL Java_org_cherijni_Listeners_restart(JNIEnv* env, jclass /*type*/, jstring name) {
  Restarts::is_listeners_thread = true;
  run_for_java(env, [&] {
    for (const std::shared_ptr<Sandbox>& sandbox : all_sandboxes()) {
      if (sandbox->answers_to(to_modified_utf8(env, name))) {
        restart_for_listeners(env, *sandbox);
      }
    }
  });
  env->ExceptionClear();
}

}  // extern "C"

}  // namespace cheri_jni::agent
