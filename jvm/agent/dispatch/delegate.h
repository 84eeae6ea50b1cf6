// What the JNI boundary asks of the agent: to bind the methods that a library registers, and to put its requests to
// Java.
#pragma once

#include <memory>

#include "jvm/agent/lifecycle/sandbox.h"
#include "jvm/boundary/boundary.h"

namespace cheri_jni::agent {

std::unique_ptr<boundary::Delegate> make_delegate(Sandbox& sandbox);

}  // namespace cheri_jni::agent
