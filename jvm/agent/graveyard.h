// Cells that no new call can find, waiting for their last calls to leave.
#pragma once

#include <jni.h>

#include <memory>

#include "jvm/agent/cell.h"

namespace cheri_jni::agent {

void bury(std::shared_ptr<Cell> cell);

// These two are called with no lock held, and leave a pending exception pending.

// Disposes of those that nobody is in, and that owe no finish.
void reap(JNIEnv* env);

// Finishes those that nobody is in. That runs other sandboxes' code, so it is not for the path of a call.
void finish_buried(JNIEnv* env);

[[nodiscard]] bool any_buried_owes_finish();

// From the scanner. After many cells have gone, makes the C library give their memory back to the system.
void trim_after_reaping();

}  // namespace cheri_jni::agent
