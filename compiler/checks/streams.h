// Finds the loops whose accesses can be checked before they start.
#pragma once

#include "compiler/ir/llvm.h"
#include "compiler/verifier/epochs.h"
#include "libcheri-jni/abi/pointer.h"

namespace cheri_jni::compiler {

// With fewer iterations than this, probes cost more than the checks that they save.
inline constexpr std::uint64_t kShortestLoop = 4;

// Accesses that keep fixed distances from one pointer, which each of some loops advances by a step.
struct Stream {
  Value* first;
  SmallVector<std::pair<const Loop*, Value*>, 2> steps;  // Outermost first.
  abi::Permission permission;
  std::int64_t start;  // The bytes that the members span, as distances.
  std::int64_t end;
  SmallVector<std::pair<Use*, std::int64_t>> members;
};

// All of its values are computed before `loop`.
struct Plan {
  Loop* loop;
  MapVector<const Loop*, Value*> last_counts;  // For each loop that makes a step, its iterations less one.
  std::vector<Stream> streams;
};

enum class Extent : std::uint8_t { kNest, kInnermostLoop };

// The loops must be simplified. No two plans overlap.
std::vector<Plan> plan_loops(Function& function, DominatorTree& dominators, LoopInfo& loops, const SlotChanges& changes,
                             Extent extent);

}  // namespace cheri_jni::compiler
