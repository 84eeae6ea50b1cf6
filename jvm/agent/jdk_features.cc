#include "jvm/agent/jdk_features.h"

#include <array>
#include <atomic>
#include <span>
#include <string_view>

#include "jvm/agent/agent.h"
#include "jvm/agent/java_support.h"

namespace cheri_jni::agent {
namespace {

constexpr auto kFeatureClasses = std::to_array<std::string_view>(
    {"java/lang/SecurityManager", "jdk/jfr/FlightRecorder", "com/sun/jmx/mbeanserver/JmxMBeanServer"});

std::array<std::atomic<bool>, kFeatureClasses.size()> features_seen;

}  // namespace

void notice_early_classes(JNIEnv* env) {
  constexpr jint kRoomForBootClasses = 8192;
  const LocalFrame frame(env, kRoomForBootClasses);
  jint count = 0;
  jclass* classes = nullptr;
  // FindClass would prepare the class that it was asked about.
  check(the_agent.jvmti->GetClassLoaderClasses(nullptr, &count, &classes), "GetClassLoaderClasses");
  for (jclass loaded : std::span(classes, count)) {
    if (is_prepared(loaded)) {
      notice_class(loaded);
    }
  }
  the_agent.jvmti->Deallocate(reinterpret_cast<unsigned char*>(classes));
}

void notice_class(jclass prepared) {
  const std::string name = class_name(prepared);
  for (std::size_t feature = 0; feature < kFeatureClasses.size(); ++feature) {
    if (name == kFeatureClasses[feature]) {
      features_seen[feature] = true;
    }
  }
}

bool may_be_in_use(JdkFeature feature) { return features_seen[static_cast<std::size_t>(feature)]; }

}  // namespace cheri_jni::agent
