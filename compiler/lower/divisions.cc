#include <llvm/Transforms/Utils/IntegerDivision.h>

#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/lower/lower.h"

namespace cheri_jni::compiler {
namespace {

bool is_signed_division(const BinaryOperator& division) {
  return is_contained({Instruction::SDiv, Instruction::SRem}, division.getOpcode());
}

void guard_division(BinaryOperator& division) {
  Value* dividend = division.getOperand(0);
  Value* divisor = division.getOperand(1);
  const bool is_signed = is_signed_division(division);
  if (match(divisor,
            m_CheckedInt([&](const APInt& value) { return !value.isZero() && !(is_signed && value.isAllOnes()); }))) {
    return;
  }
  IRBuilder<> builder(&division);
  Type* type = division.getType();
  if (auto* vector = dyn_cast<FixedVectorType>(type)) {
    // The processor divides one element at a time anyway.
    Value* result = Constant::getNullValue(type);
    for (unsigned lane = 0; lane < vector->getNumElements(); ++lane) {
      builder.SetInsertPoint(&division);
      BinaryOperator* part =
          builder.Insert(BinaryOperator::Create(division.getOpcode(), builder.CreateExtractElement(dividend, lane),
                                                builder.CreateExtractElement(divisor, lane)));
      result = builder.CreateInsertElement(result, part, lane);
      guard_division(*part);
    }
    replace(&division, result);
    return;
  }
  // Not folded, so that the verifier finds these very comparisons.
  const auto differs = [&](Value* value, const APInt& number) {
    return builder.Insert(new ICmpInst(ICmpInst::ICMP_NE, value, builder.getInt(number)));
  };
  const unsigned bits = type->getIntegerBitWidth();
  trap_unless(builder, differs(divisor, APInt::getZero(bits)), abi::Trap::kDivisionByZero);
  if (is_signed) {
    Value* not_least = differs(dividend, APInt::getSignedMinValue(bits));
    trap_unless(builder, builder.CreateOr(not_least, differs(divisor, APInt::getAllOnes(bits))),
                abi::Trap::kDivisionOverflow);
  }
}

}  // namespace

void guard_divisions(Function& function) {
  for (BinaryOperator* operation : all_of_kind<BinaryOperator>(function)) {
    if (operation->isIntDivRem()) {
      guard_division(*operation);
    }
  }
}

void expand_wide_divisions(Function& function) {
  for (BinaryOperator* operation : all_of_kind<BinaryOperator>(function)) {
    if (operation->isIntDivRem() && operation->getType()->isIntegerTy() &&
        operation->getType()->getIntegerBitWidth() > 64) {
      if (is_contained({Instruction::SDiv, Instruction::UDiv}, operation->getOpcode())) {
        expandDivision(operation);
      } else {
        expandRemainder(operation);
      }
    }
  }
}

}  // namespace cheri_jni::compiler
