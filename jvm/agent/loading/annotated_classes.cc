#include "jvm/agent/loading/annotated_classes.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "jvm/agent/annotations/class_file.h"
#include "jvm/agent/annotations/guard_field.h"
#include "jvm/agent/dispatch/binding.h"
#include "jvm/agent/loading/sandbox_loader.h"
#include "jvm/agent/loading/unconfined_libraries.h"
#include "jvm/jdk/classes.h"
#include "jvm/jdk/introspection.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

// A class file that has been read, and whose class is not yet prepared.
struct PendingClass {
  jweak loader;  // Null for the boot loader.
  AnnotatedClass annotations;
  std::string problem;  // If the file could not be read: then none of its native methods may run.
};

// Recursive, because binding a method raises the event that asks whether it is annotated.
[[clang::no_destroy]] std::recursive_mutex pending_mutex;
[[clang::no_destroy]] std::vector<PendingClass> pending_classes;
std::atomic<bool> any_pending;

bool loader_is_gone(JNIEnv* env, const PendingClass& pending) {
  return pending.loader != nullptr && env->IsSameObject(pending.loader, nullptr);
}

// Removes the entries for this class, and any that can never be prepared. There are several if the loader tried to
// define the class more than once; we cannot tell which try succeeded, so all apply.
std::vector<PendingClass> take_pending(JNIEnv* env, jclass prepared) {
  const std::string name = jdk::class_name(prepared);
  if (std::ranges::none_of(pending_classes, [&](const auto& pending) { return pending.annotations.name == name; })) {
    return {};
  }
  const LocalReference loader = jdk::loader_of(env, prepared);
  std::vector<PendingClass> taken;
  std::erase_if(pending_classes, [&](const PendingClass& pending) {
    if (!loader_is_gone(env, pending)) {
      if (pending.annotations.name != name || !env->IsSameObject(pending.loader, loader.get())) {
        return false;
      }
      taken.push_back(pending);
    }
    if (pending.loader != nullptr) {
      env->DeleteWeakGlobalRef(pending.loader);
    }
    return true;
  });
  return taken;
}

std::optional<AnnotatedMethod> annotation_of(jmethodID method, const std::vector<PendingClass>& definitions) {
  const jdk::MethodName name = jdk::name_of(method);
  for (const PendingClass& definition : definitions) {
    if (!definition.problem.empty() && jdk::is_native(method)) {
      return AnnotatedMethod{name.name, name.descriptor, "", Scope::kGlobal, definition.problem};
    }
    for (const AnnotatedMethod& annotated : definition.annotations.methods) {
      if (annotated.name == name.name && annotated.descriptor == name.descriptor) {
        return annotated;
      }
    }
  }
  return std::nullopt;
}

void bind_method(JNIEnv* env, Domain& domain, jmethodID method, const AnnotatedMethod& annotation) {
  warn_of_unconfined_copy(annotation.sandbox);
  Sandbox& sandbox = annotated_sandbox(domain, domain.configuration->authority(annotation.sandbox));
  const auto load = [&sandbox, problem = annotation.problem](JNIEnv* caller, jclass declaring) {
    if (!problem.empty()) {
      throw SetupError(problem);
    }
    load_annotated_sandbox(caller, sandbox, declaring);
  };
  Binding::for_annotation(env, method, sandbox, annotation.scope, load).install(env);
}

}  // namespace

void note_class_file(JNIEnv* env, jobject loader, const char* name, std::string_view class_file) {
  if (!mentions_annotation(class_file)) {
    return;
  }
  PendingClass pending{};
  try {
    pending.annotations = read_annotations(class_file);
    if (pending.annotations.methods.empty()) {
      return;
    }
  } catch (const SetupError& error) {
    // The JVM is about to refuse the file too, unless the damage is in an annotation or the format is newer than we
    // are.
    pending.annotations.name = name != nullptr ? name : read_class_name(class_file);
    pending.problem = text("cannot read the annotations of ", printable(pending.annotations.name), ": ", error.what());
  }
  pending.loader = loader == nullptr ? nullptr : env->NewWeakGlobalRef(loader);
  const std::lock_guard lock(pending_mutex);
  pending_classes.push_back(std::move(pending));
  any_pending = true;
}

void bind_annotated_methods(JNIEnv* env, jclass prepared) {
  if (!any_pending) {
    return;
  }
  const std::lock_guard lock(pending_mutex);
  const std::vector<PendingClass> definitions = take_pending(env, prepared);
  if (definitions.empty()) {
    return;
  }
  for (jmethodID method : jdk::methods_of(prepared)) {
    const std::optional<AnnotatedMethod> annotation = annotation_of(method, definitions);
    if (!annotation) {
      continue;
    }
    if (jdk::is_native(method)) {
      bind_method(env, *domain_of_class(env, prepared), method, *annotation);
    } else {
      log_line(text("@Sandbox has no effect on ", printable(jdk::class_name(prepared)), '.',
                    printable(annotation->name), ", which is not native."));
    }
  }
  if (jfieldID field = find_guard_field(jvm.jvmti, prepared)) {
    env->SetStaticBooleanField(prepared, field, JNI_TRUE);
  }
  any_pending = !pending_classes.empty();
}

void* annotated_stub(JNIEnv* env, jmethodID method) {
  if (any_pending) {
    // RegisterNatives works on a class that is not yet prepared, and binds to a library's code. That binding is
    // replaced when the class is prepared, which is before any call. This covers a thread that gets in between.
    const LocalFrame frame(env);
    jclass declaring = jdk::declaring_class(method);
    if (jdk::is_prepared(declaring)) {
      bind_annotated_methods(env, declaring);
    }
  }
  const Binding* binding = Binding::find(method);
  return binding != nullptr && binding->is_annotated() ? binding->stub() : nullptr;
}

}  // namespace cheri_jni::agent
