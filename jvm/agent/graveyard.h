// Cells that no new call can find, waiting for their last calls to leave.
#pragma once

#include <jni.h>

#include <memory>

#include "jvm/agent/cell.h"

namespace cheri_jni::agent {

void bury(std::shared_ptr<Cell> cell);

// Disposes of those that nobody is in. With no lock held. A pending exception stays pending.
void reap(JNIEnv* env);

// From the scanner. After many cells have gone, makes the C library give their memory back to the system.
void trim_after_reaping();

}  // namespace cheri_jni::agent
