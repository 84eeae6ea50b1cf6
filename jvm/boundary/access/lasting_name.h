// A class that is generated at run time has a counter, an address or a random part in its name, so a grant of that
// name would not serve the next run.
#pragma once

#include <jni.h>

#include <string>
#include <string_view>

#include "jvm/boundary/classes/java_class.h"

namespace cheri_jni::boundary {

inline constexpr std::string_view kGeneratedSuffix = "$$Generated";

// The name by which a policy can know the class in any run. For a lambda of app.Main, or a proxy whose first interface
// is app.Main, that is "app.Main$$Generated". May run Java code.
std::string lasting_name(JNIEnv* env, const JavaClass& type);

}  // namespace cheri_jni::boundary
