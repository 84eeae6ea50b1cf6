// Builds the arithmetic that checks need. No optimiser runs afterwards, so this shares equal computations and lifts
// them out of loops as it goes.
#pragma once

#include "compiler/ir/llvm.h"

namespace cheri_jni::compiler {

class Arithmetic {
 public:
  Arithmetic(const DominatorTree& dominators, const LoopInfo& loops) : dominators_(dominators), loops_(loops) {}

  // Results are available just before this instruction.
  void move_to(Instruction* point) { point_ = point; }

  // Whether the value stays the same throughout a loop that the point is in.
  [[nodiscard]] bool is_invariant(const Value* value) const;

  [[nodiscard]] ConstantInt* number(std::int64_t value) const;
  Value* word(Value* integer_or_pointer);
  Value* add(Value* word_or_address, Value* word);
  Value* subtract(Value* left, Value* right);
  Value* subtract_saturating(Value* left, Value* right);
  Value* multiply(Value* word, std::uint64_t scale);

 private:
  enum class Operation : std::uint8_t { kWord, kAdd, kSubtract, kSubtractSaturating, kMultiply };

  Value* compute(Operation operation, Value* left, Value* right);
  static Value* create(IRBuilder<>& builder, Operation operation, Value* left, Value* right);

  const DominatorTree& dominators_;
  const LoopInfo& loops_;
  Instruction* point_ = nullptr;
  std::map<std::tuple<Operation, Value*, Value*>, SmallVector<Value*, 1>> computed_;
};

}  // namespace cheri_jni::compiler
