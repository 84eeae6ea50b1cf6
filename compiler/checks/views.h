// Decides where to read each object's slot: as seldom as possible, but not on paths that never use it.
#pragma once

#include <deque>

#include "compiler/checks/arithmetic.h"
#include "compiler/checks/sites.h"
#include "compiler/verifier/epochs.h"

namespace cheri_jni::compiler {

// Sets each site's view. The result owns them.
std::deque<View> place_views(Function& function, MutableArrayRef<Site> sites, DominatorTree& dominators,
                             const LoopInfo& loops, const SlotChanges& changes, Arithmetic& arithmetic);

}  // namespace cheri_jni::compiler
