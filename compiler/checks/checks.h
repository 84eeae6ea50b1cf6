// Passes that put a check before every access. The verifier confirms their work, so a bug here stops a build and
// opens no hole.
#pragma once

#include "compiler/ir/llvm.h"
#include "compiler/verifier/epochs.h"

namespace cheri_jni::compiler {

// loops.cc: gives counted loops a second copy, which runs unchecked once its outermost accesses are probed.
void version_loops(Function& function, const SlotChanges& changes);

// locals.cc: turns allocas into primitives, and later makes slots only for those that still need a pointer.
void lower_locals(Function& function);
void publish_locals_late(Function& function);

// instrument.cc: checks each access, and makes it use a real address.
void instrument(Function& function, const SlotChanges& changes);

}  // namespace cheri_jni::compiler
