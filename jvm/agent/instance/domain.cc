#include "jvm/agent/instance/domain.h"

#include <jvmti.h>

#include <mutex>
#include <utility>

#include "jvm/jdk/classes.h"
#include "jvm/jdk/introspection.h"
#include "jvm/jdk/loader_references.h"

namespace cheri_jni::agent {
namespace {

// What a domain's loader is tagged with.
struct LoaderTag {
  std::shared_ptr<Domain> domain;
  LoaderTag* next_collected = nullptr;
};

std::atomic<jvmtiEnv*> loader_tags;  // Null until there is a domain.
std::atomic<LoaderTag*> collected_loaders;

// The JVM allows neither JNI nor blocking here.
void JNICALL on_loader_collected(jvmtiEnv* /*jvmti*/, jlong tag) {
  auto* loader = reinterpret_cast<LoaderTag*>(tag);
  loader->next_collected = collected_loaders;
  while (!collected_loaders.compare_exchange_weak(loader->next_collected, loader)) {
  }
}

}  // namespace

void assign_loader(jobject loader, std::shared_ptr<Domain> domain) {
  static std::once_flag once;
  std::call_once(once, [] {
    jvmtiCapabilities capabilities{};
    capabilities.can_tag_objects = 1;
    capabilities.can_generate_object_free_events = 1;
    jvmtiEventCallbacks callbacks{};
    callbacks.ObjectFree = on_loader_collected;
    loader_tags = jdk::new_jvmti_environment(capabilities, callbacks, {JVMTI_EVENT_OBJECT_FREE});
  });
  for (LoaderTag* next = collected_loaders.exchange(nullptr); next != nullptr;) {
    delete std::exchange(next, next->next_collected);
  }
  check_jvmti(loader_tags.load()->SetTag(loader, reinterpret_cast<jlong>(new LoaderTag{std::move(domain)})));
}

std::shared_ptr<Domain> domain_of_loader(JNIEnv* env, jobject loader) {
  jvmtiEnv* tags = loader_tags;
  if (tags == nullptr || loader == nullptr) {
    return application;
  }
  jlong tag = 0;
  check_jvmti(tags->GetTag(loader, &tag));
  return tag != 0 ? reinterpret_cast<LoaderTag*>(tag)->domain
                  : domain_of_loader(env, jdk::parent_of(env, loader).get());
}

std::shared_ptr<Domain> domain_of_class(JNIEnv* env, jclass type) {
  return type == nullptr ? application : domain_of_loader(env, jdk::loader_of(env, type).get());
}

}  // namespace cheri_jni::agent
