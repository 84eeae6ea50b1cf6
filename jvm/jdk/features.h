// Whether the application may be using parts of the JDK that are slow to start, or that announce nothing. None of them
// can be in use before one of its classes is prepared.
#pragma once

#include <jni.h>

#include <cstdint>

namespace cheri_jni::jdk {

enum class Feature : std::uint8_t { kSecurityManager, kFlightRecorder, kManagementServer };

// Once the JVM is initialised, for the classes that raised no event.
void notice_early_classes(JNIEnv* env);

void notice_class(jclass prepared);

bool may_be_in_use(Feature feature);

// Later JDKs keep the class, but let no manager be installed.
bool supports_security_manager();

}  // namespace cheri_jni::jdk
