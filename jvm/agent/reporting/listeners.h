// What the application's SandboxListeners are told. Listeners.java calls them, on a thread of its own.
#pragma once

#include <jni.h>

#include <cstdint>
#include <string>

#include "libcheri-jni/fault.h"

namespace cheri_jni::agent {

// Java sees these as SandboxEvent.Kind, in the same order.
enum class Notice : std::uint8_t { kFault, kRestart, kBackOff };

// From any thread, whatever it holds. The notice waits for the next `flush_events`.
void tell_listeners(Notice notice, const std::string& sandbox, const std::string& message,
                    Reason reason = Reason::kUnavailable);

// `queue` is a java.util.Queue of byte arrays.
void add_listeners_queue(JNIEnv* env, jobject queue);

// With no exception pending.
void deliver_notices(JNIEnv* env);

}  // namespace cheri_jni::agent
