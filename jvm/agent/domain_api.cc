// The native methods of org.cherijni.DomainRun.
#include <jni.h>

#include <array>

#include "jvm/agent/instance/domain.h"
#include "jvm/agent/lifecycle/sandbox.h"
#include "jvm/agent/reporting/exceptions.h"
#include "jvm/agent/reporting/java_calls.h"
#include "jvm/jdk/loader_references.h"
#include "libcheri-jni/support/fence.h"
#include "libcheri-jni/support/once.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

void let_domains_share_library_files(JNIEnv* env) {
  static Once once;
  once.run([&] {
    jclass wrapper = env->FindClass("org/cherijni/LoadedLibraryNames");
    check_exception(env);
    jmethodID constructor = env->GetMethodID(wrapper, "<init>", "(Ljava/util/Set;)V");
    check_exception(env);
    jdk::wrap_loaded_library_names(env, [&](jobject names) { return env->NewObject(wrapper, constructor, names); });
  });
}

Sandboxes sandboxes_of(const Domain& domain) {
  Sandboxes sandboxes = all_sandboxes();
  std::erase_if(sandboxes, [&](const std::shared_ptr<Sandbox>& sandbox) { return &sandbox->domain != &domain; });
  return sandboxes;
}

// Also brings the domain's processor time up to date.
jlong measure_memory(const Domain& domain) {
  Figures figures{};
  for (const std::shared_ptr<Sandbox>& sandbox : sandboxes_of(domain)) {
    sandbox->add_figures_to(figures);
  }
  return figures[kMemory];
}

}  // namespace

extern "C" {

JNIEXPORT void JNICALL Java_org_cherijni_DomainRun_open(JNIEnv* env, jclass /*type*/, jobject loader, jbyteArray name,
                                                        jbyteArray policy) {
  const std::string domain = from_bytes(env, name);
  run_or_throw(env, "java/lang/IllegalArgumentException", text("domain \"", domain, "\": "), [&] {
    boundary::prepare(env);
    let_domains_share_library_files(env);
    assign_loader(loader,
                  std::make_shared<Domain>(domain, Configuration::parse_for_all_libraries(from_bytes(env, policy))));
  });
}

JNIEXPORT jlong JNICALL Java_org_cherijni_DomainRun_end(JNIEnv* env, jclass /*type*/, jobject loader) {
  jlong nanoseconds = 0;
  run_or_throw(env, "java/lang/IllegalStateException", "", [&] {
    const std::shared_ptr<Domain> domain = domain_of_loader(env, loader);
    if (domain->is_application()) {
      throw SetupError("that class loader is no domain's");
    }
    domain->has_ended = true;
    heavy_fence();
    measure_memory(*domain);
    nanoseconds = static_cast<jlong>(domain->processor_nanoseconds.load());
    for (const std::shared_ptr<Sandbox>& sandbox : sandboxes_of(*domain)) {
      sandbox->end(env);
    }
    domain->configuration->finish();
    jdk::release_loaders(env, [&](jobject other) { return domain_of_loader(env, other) == domain; });
  });
  return nanoseconds;
}

JNIEXPORT jlongArray JNICALL Java_org_cherijni_DomainRun_measure(JNIEnv* env, jclass /*type*/, jobject loader) {
  jlongArray array = nullptr;
  run_or_throw(env, "java/lang/IllegalStateException", "", [&] {
    const std::shared_ptr<Domain> domain = domain_of_loader(env, loader);
    const jlong memory = measure_memory(*domain);
    const std::array<jlong, 2> figures{static_cast<jlong>(domain->processor_nanoseconds.load()), memory};
    array = env->NewLongArray(figures.size());
    check_exception(env);
    env->SetLongArrayRegion(array, 0, figures.size(), figures.data());
  });
  return array;
}

}  // extern "C"

}  // namespace cheri_jni::agent
