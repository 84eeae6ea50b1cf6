#include "jvm/agent/instance/domain.h"

#include <utility>

#include "jvm/jdk/classes.h"
#include "jvm/jdk/loader_references.h"
#include "jvm/jdk/object_tags.h"
#include "libcheri-jni/support/once.h"

namespace cheri_jni::agent {
namespace {

jdk::ObjectTags<std::shared_ptr<Domain>> loader_tags;  // Prepared once there is a domain.

}  // namespace

void assign_loader(jobject loader, std::shared_ptr<Domain> domain) {
  static Once once;
  once.run([] { loader_tags.prepare(); });
  loader_tags.free_collected([](const auto& /*domain*/) {});
  loader_tags.add(loader, std::move(domain));
}

std::shared_ptr<Domain> domain_of_loader(JNIEnv* env, jobject loader) {
  if (!loader_tags.is_prepared() || loader == nullptr) {
    return application;
  }
  const std::shared_ptr<Domain>* domain = loader_tags.find(loader);
  return domain != nullptr ? *domain : domain_of_loader(env, jdk::parent_of(env, loader).get());
}

std::shared_ptr<Domain> domain_of_class(JNIEnv* env, jclass type) {
  return type == nullptr ? application : domain_of_loader(env, jdk::loader_of(env, type).get());
}

}  // namespace cheri_jni::agent
