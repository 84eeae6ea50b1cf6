// How the JDK closes the descriptors of Java's streams, channels and sockets.
#pragma once

#include <string_view>

namespace cheri_jni::jdk {

// From Agent_OnLoad. `before_close` is called with each number that Java is about to close.
// The number stays open if `before_close` says no.
void report_closes_to(bool (*before_close)(int number));

// For each of the JDK's libraries, once it is loaded. `handle` is from dlopen. Throws SetupError.
void watch_closes_in(std::string_view path, void* handle);

}  // namespace cheri_jni::jdk
