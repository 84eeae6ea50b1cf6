// What a function's branches prove about the code that they dominate.
#pragma once

#include "compiler/ir/llvm.h"
#include "compiler/verifier/linear.h"
#include "libcheri-jni/abi/pointer.h"

namespace cheri_jni::compiler {

// Loops that run unchecked keep their counts and steps below a limit, and their offsets use only so many counters.
inline constexpr std::uint64_t kLoopLimit = std::uint64_t{1} << 31;
inline constexpr std::size_t kMostCounters = 3;

// The memory that an address may reach: a slot as one decode saw it, or a global or local of known size.
struct Region {
  const CallInst* decode = nullptr;
  abi::Permission permission = abi::Permission::kLoad;  // What the access needs of the slot.
  std::uint64_t size = 0;                               // If there is no decode.

  // Whether this value is at most the region's length, and under 2^32.
  [[nodiscard]] bool has_length(const Value* length) const;
};

class Facts {
 public:
  Facts(Function& function, const DominatorTree& dominators, LinearForms& forms);

  // Whether, in `block`, the bytes from `offset` to `offset + size` lie in the region.
  [[nodiscard]] bool in_bounds(const BasicBlock* block, const Region& region, const Linear& offset,
                               const Value* size) const;

  // Whether, in `block`, this word is less than `limit` as an unsigned number.
  [[nodiscard]] bool less(const BasicBlock* block, const Linear& word, std::uint64_t limit) const;

  // Whether `division` neither divides by zero nor overflows.
  [[nodiscard]] bool can_divide(const BinaryOperator& division) const;

 private:
  // Each speaks of a word X, which is the fact's terms plus `constant`.
  enum class Kind : std::uint8_t {
    kBelow,    // X <u saturating(length - amount)
    kAtLeast,  // X >=s amount
    kRoom,     // length - X >=s amount
    kFits,     // size <=u saturating(length - X)
  };
  struct Fact {
    Kind kind;
    const BasicBlock* from;  // It holds in the blocks that this one dominates.
    std::uint64_t constant;
    std::int64_t amount;
    const Value* length;
    const Value* size;
  };

  // How far a loop moves an offset.
  struct Reach {
    Linear distance;
    bool is_backward;
  };

  void learn(const Value* condition, const BasicBlock* from);
  [[nodiscard]] SmallVector<Fact> about(const BasicBlock* block, const Linear& word) const;
  [[nodiscard]] bool compared(const BasicBlock* block, const Region& region, const Linear& offset,
                              std::int64_t size) const;
  [[nodiscard]] std::optional<Reach> reach_of(const BasicBlock* block, Term term, std::uint64_t multiple) const;
  [[nodiscard]] bool within_counted_loops(const BasicBlock* block, const Region& region, const Linear& offset,
                                          std::int64_t size) const;

  const DominatorTree& dominators_;
  LinearForms& forms_;
  std::map<Terms, std::vector<Fact>> facts_;
  // For a value and a constant, where they are known to differ. With two pairs, where at least one pair differs.
  std::multimap<SmallVector<const Value*, 4>, const BasicBlock*> differences_;
};

}  // namespace cheri_jni::compiler
