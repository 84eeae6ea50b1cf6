#include "jvm/jdk/features.h"

#include <array>
#include <atomic>
#include <string_view>

#include "jvm/jdk/introspection.h"
#include "jvm/jdk/jni_support.h"

namespace cheri_jni::jdk {
namespace {

constexpr auto kFeatureClasses = std::to_array<std::string_view>(
    {"java/lang/SecurityManager", "jdk/jfr/FlightRecorder", "com/sun/jmx/mbeanserver/JmxMBeanServer"});

std::array<std::atomic<bool>, kFeatureClasses.size()> features_seen;

}  // namespace

void notice_early_classes(JNIEnv* env) {
  constexpr jint kRoomForBootClasses = 8192;
  const LocalFrame frame(env, kRoomForBootClasses);
  // FindClass would prepare the class that it was asked about.
  JvmtiArray<jclass> loaded;
  check_jvmti(jvm.jvmti->GetClassLoaderClasses(nullptr, &loaded.count, &loaded.data));
  for (jclass type : loaded.items()) {
    if (is_prepared(type)) {
      notice_class(type);
    }
  }
}

void notice_class(jclass prepared) {
  const std::string name = class_name(prepared);
  for (std::size_t feature = 0; feature < kFeatureClasses.size(); ++feature) {
    if (name == kFeatureClasses[feature]) {
      features_seen[feature] = true;
    }
  }
}

bool may_be_in_use(Feature feature) { return features_seen[static_cast<std::size_t>(feature)]; }

bool supports_security_manager() {
  constexpr int kFirstReleaseWithout = 24;
  return release() < kFirstReleaseWithout;
}

}  // namespace cheri_jni::jdk
