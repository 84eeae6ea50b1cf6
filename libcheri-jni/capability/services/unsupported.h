// Saying that a capability sandbox has met something that plain JNI would do, and it cannot.
#pragma once

#include <string_view>

namespace cheri_jni::capability {

// Once for each action, and within a budget. The action may be hostile.
void log_unsupported(std::string_view sandbox, std::string_view action);

}  // namespace cheri_jni::capability
