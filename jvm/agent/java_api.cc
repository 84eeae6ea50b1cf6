// The native methods of org.cherijni.Sandboxes. The JVM finds them in the agent, for any class loader.
#include <jni.h>

#include <string>
#include <vector>

#include "jvm/agent/class_search.h"
#include "jvm/agent/exceptions.h"
#include "jvm/agent/gatekeeper.h"
#include "jvm/agent/java_support.h"
#include "jvm/agent/object_scope.h"
#include "jvm/agent/sandbox_registry.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

template <typename Action>
void guarded(JNIEnv* env, const Action& action) noexcept {
  try {
    action();
  } catch (const std::exception& error) {
    throw_to_java(env, "java/lang/IllegalStateException", error.what());
  }
  flush_events(env);
}

// Allocates nothing in Java: a runaway call that holds an array may be keeping the collector from running.
std::string read_name(JNIEnv* env, jstring name) {
  std::string bytes(env->GetStringUTFLength(name), '\0');
  env->GetStringUTFRegion(name, 0, env->GetStringLength(name), bytes.data());
  return bytes;
}

bool is_on_search_path(const std::string& name) {
  try {
    return find_on_search_path(name).has_value();
  } catch (const SetupError&) {
    return false;
  }
}

// A sandbox that has not been used yet is in its initial state, but a misspelt name must not pass for one.
template <typename Action>
void for_each_named(JNIEnv* env, jstring given, const Action& action) noexcept {
  guarded(env, [&] {
    const std::string name = read_name(env, given);
    const std::vector<Sandbox*> sandboxes = sandboxes_named(name);
    if (sandboxes.empty() && !is_on_search_path(name)) {
      throw_to_java(env, "java/lang/IllegalArgumentException",
                    text("no sandbox is named \"", name,
                         "\": no class that has been used names it, and it is not on the search path"));
    }
    for (Sandbox* sandbox : sandboxes) {
      try {
        action(*sandbox);
      } catch (const Fault& fault) {
        throw_to_java(env, name, fault);
        return;
      }
    }
  });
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
  guarded(env, [&] { close_object(env, owner); });
}

JNIEXPORT jlongArray JNICALL Java_org_cherijni_Sandboxes_measure(JNIEnv* env, jclass /*type*/, jstring name) {
  Statistics statistics{};
  for_each_named(env, name, [&](Sandbox& sandbox) { sandbox.add_to(statistics); });
  jlongArray figures = env->ExceptionCheck() ? nullptr : env->NewLongArray(kFigureCount);
  if (figures != nullptr) {
    env->SetLongArrayRegion(figures, 0, kFigureCount, statistics.data());
  }
  return figures;
}

JNIEXPORT void JNICALL Java_org_cherijni_Sandboxes_install(JNIEnv* env, jclass /*type*/, jobject gatekeeper) {
  guarded(env, [&] { install_gatekeeper(env, gatekeeper); });
}

}  // extern "C"

}  // namespace cheri_jni::agent
