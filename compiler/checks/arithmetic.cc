#include "compiler/checks/arithmetic.h"

namespace cheri_jni::compiler {

bool Arithmetic::is_invariant(const Value* value) const {
  const Loop* loop = loops_.getLoopFor(point_->getParent());
  return loop != nullptr && loop->isLoopInvariant(value);
}

ConstantInt* Arithmetic::number(std::int64_t value) const {
  return ConstantInt::getSigned(Type::getInt64Ty(point_->getContext()), value);
}

Value* Arithmetic::word(Value* integer_or_pointer) {
  return integer_or_pointer->getType()->isIntegerTy(64) ? integer_or_pointer
                                                        : compute(Operation::kWord, integer_or_pointer, number(0));
}

Value* Arithmetic::add(Value* word_or_address, Value* word) {
  if (match(word, m_Zero())) {
    return word_or_address;
  }
  return match(word_or_address, m_Zero()) ? word : compute(Operation::kAdd, word_or_address, word);
}

Value* Arithmetic::subtract(Value* left, Value* right) { return compute(Operation::kSubtract, left, right); }

Value* Arithmetic::subtract_saturating(Value* left, Value* right) {
  return compute(Operation::kSubtractSaturating, left, right);
}

Value* Arithmetic::multiply(Value* word, std::uint64_t scale) {
  return scale == 1 ? word : compute(Operation::kMultiply, word, number(static_cast<std::int64_t>(scale)));
}

Value* Arithmetic::compute(Operation operation, Value* left, Value* right) {
  SmallVector<Value*, 1>& earlier = computed_[{operation, left, right}];
  for (Value* value : reverse(earlier)) {
    if (dominators_.dominates(value, point_)) {
      return value;
    }
  }
  Instruction* point = point_;
  for (const Loop* loop = loops_.getLoopFor(point->getParent());
       loop != nullptr && loop->getLoopPreheader() != nullptr && loop->isLoopInvariant(left) &&
       loop->isLoopInvariant(right);
       loop = loop->getParentLoop()) {
    point = loop->getLoopPreheader()->getTerminator();
  }
  IRBuilder<> builder(point);
  return earlier.emplace_back(create(builder, operation, left, right));
}

Value* Arithmetic::create(IRBuilder<>& builder, Operation operation, Value* left, Value* right) {
  // Folding a global into a constant expression would hide the arithmetic from the verifier.
  const auto binary = [&](Instruction::BinaryOps opcode) -> Value* {
    return isa<ConstantInt>(left) && isa<ConstantInt>(right)
               ? builder.CreateBinOp(opcode, left, right)
               : builder.Insert(BinaryOperator::Create(opcode, left, right));
  };
  switch (operation) {
    case Operation::kWord:
      return left->getType()->isPointerTy() ? builder.CreatePtrToInt(left, builder.getInt64Ty())
                                            : builder.CreateSExtOrTrunc(left, builder.getInt64Ty());
    case Operation::kAdd:
      return left->getType()->isPointerTy() ? builder.CreatePtrAdd(left, right) : binary(Instruction::Add);
    case Operation::kSubtract:
      return binary(Instruction::Sub);
    case Operation::kMultiply:
      return binary(Instruction::Mul);
    case Operation::kSubtractSaturating:
      break;
  }
  return builder.CreateIntrinsic(Intrinsic::usub_sat, {left->getType()}, {left, right});
}

}  // namespace cheri_jni::compiler
