// The back end may drop a check that follows undefined behaviour, and may take an undefined value from a register that
// holds one of the host's addresses.
#include <llvm/IR/IntrinsicsX86.h>

#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/lower/lower.h"
#include "compiler/verifier/allowed.h"
#include "compiler/verifier/linear.h"

namespace cheri_jni::compiler {
namespace {

// Replaces undefined parts with zero, and arithmetic in constant expressions with instructions before `point`.
Value* defined_constant(Constant* constant, Instruction* point, std::vector<Instruction*>& created) {
  if (isa<UndefValue>(constant)) {
    return Constant::getNullValue(constant->getType());
  }
  if (auto* expression = dyn_cast<ConstantExpr>(constant)) {
    if (expression->getOpcode() == Instruction::IntToPtr && isa<ConstantInt>(expression->getOperand(0))) {
      return constant;
    }
    created.push_back(expression->getAsInstruction());
    created.back()->insertBefore(point);
    return created.back();
  }
  Value* result = constant;
  if (isa<ConstantAggregate>(constant)) {
    IRBuilder<> builder(point);
    result = Constant::getNullValue(constant->getType());
    for (const Use& part : constant->operands()) {
      Value* value = defined_constant(cast<Constant>(part), point, created);
      result = isa<ConstantVector>(constant) ? builder.CreateInsertElement(result, value, part.getOperandNo())
                                             : builder.CreateInsertValue(result, value, part.getOperandNo());
    }
  }
  return result;
}

void define_constants(Function& function) {
  std::vector<Instruction*> pending = all_of_kind(function);
  while (!pending.empty()) {
    Instruction* instruction = pending.back();
    pending.pop_back();
    for (Use& operand : instruction->operands()) {
      if (auto* constant = dyn_cast<Constant>(operand)) {
        Value* defined = defined_constant(constant, point_of(operand), pending);
        if (auto* phi = dyn_cast<PHINode>(instruction); phi != nullptr && defined != constant) {
          phi->setIncomingValueForBlock(phi->getIncomingBlock(operand), defined);
        } else if (defined != constant) {
          operand.set(defined);
        }
      }
    }
  }
}

void reduce_operand(Instruction& instruction, unsigned operand, std::uint64_t limit) {
  Value* value = instruction.getOperand(operand);
  if (greatest_value(value) >= limit) {
    IRBuilder<> builder(&instruction);
    if (isPowerOf2_64(limit)) {
      instruction.setOperand(operand, builder.CreateAnd(value, limit - 1));
      return;
    }
    // A wide remainder would need a routine.
    Type* narrow = value->getType()->getWithNewBitWidth(32);
    Value* reduced = builder.CreateURem(builder.CreateZExtOrTrunc(value, narrow), ConstantInt::get(narrow, limit));
    instruction.setOperand(operand, builder.CreateZExtOrTrunc(reduced, value->getType()));
  }
}

// Uses the processor's own conversion where there is one, as it is the fastest and has a result for every input.
Value* defined_conversion(IRBuilder<>& builder, Value* number, Type* type, bool is_signed) {
  Type* from = number->getType();
  const unsigned bits = type->getScalarSizeInBits() + (is_signed ? 0 : 1);
  if ((from->isFloatTy() || from->isDoubleTy()) && bits <= 64) {
    const Intrinsic::ID for_float = bits <= 32 ? Intrinsic::x86_sse_cvttss2si : Intrinsic::x86_sse_cvttss2si64;
    const Intrinsic::ID for_double = bits <= 32 ? Intrinsic::x86_sse2_cvttsd2si : Intrinsic::x86_sse2_cvttsd2si64;
    Value* vector = builder.CreateVectorSplat(from->isFloatTy() ? 4 : 2, number);
    return builder.CreateTrunc(builder.CreateIntrinsic(from->isFloatTy() ? for_float : for_double, {}, {vector}), type);
  }
  if (from == FixedVectorType::get(builder.getFloatTy(), 4) && bits <= 32) {
    return builder.CreateTrunc(builder.CreateIntrinsic(Intrinsic::x86_sse2_cvttps2dq, {}, {number}), type);
  }
  return builder.CreateIntrinsic(is_signed ? Intrinsic::fptosi_sat : Intrinsic::fptoui_sat, {type, from}, {number});
}

// Rewrites an index such as (long)(i + 1) as (long)i + 1 while the flags still allow it, so that a[i] and a[i + 1] can
// share a check.
Value* widened_sum(IRBuilder<>& builder, Instruction& instruction) {
  Value* variable = nullptr;
  ConstantInt* number = nullptr;
  if ((!match(&instruction, m_SExt(m_NSWAdd(m_Value(variable), m_ConstantInt(number)))) &&
       !match(&instruction, m_ZExt(m_NUWAdd(m_Value(variable), m_ConstantInt(number))))) ||
      !all_of(instruction.users(), IsaPred<GetElementPtrInst>)) {
    return nullptr;
  }
  const auto widen = [&](Value* value) {
    return builder.CreateIntCast(value, instruction.getType(), isa<SExtInst>(instruction));
  };
  return builder.CreateAdd(widen(variable), widen(number));
}

// Replaces the operations that have no defined form, and those that would be obscure without their flags.
void replace_operation(Instruction& instruction) {
  IRBuilder<> builder(&instruction);
  Type* type = instruction.getType();
  const DataLayout& layout = instruction.getDataLayout();
  if (isa<FreezeInst>(instruction)) {
    replace(&instruction, instruction.getOperand(0));
  } else if (isa<FPToSIInst, FPToUIInst>(instruction)) {
    replace(&instruction, defined_conversion(builder, instruction.getOperand(0), type, isa<FPToSIInst>(instruction)));
  } else if (auto* disjoint = dyn_cast<PossiblyDisjointInst>(&instruction);
             disjoint != nullptr && disjoint->isDisjoint()) {
    replace(&instruction, builder.CreateAdd(instruction.getOperand(0), instruction.getOperand(1), "", true, true));
  } else if (Value* sum = widened_sum(builder, instruction)) {
    replace(&instruction, sum);
  } else if (isa<LoadInst>(instruction) && type->isIntOrIntVectorTy() && type->getScalarSizeInBits() % 8 != 0) {
    Value* whole =
        builder.CreateLoad(builder.getIntNTy(layout.getTypeStoreSizeInBits(type)), instruction.getOperand(0));
    replace(&instruction, convert_bits(builder, whole, type));
  }
}

// Where the count of zero's bits may be anything, setting the last bit to be counted is cheaper than a test.
void define_for_every_number(IntrinsicInst& site) {
  if (site.getIntrinsicID() == Intrinsic::abs || site.getType()->isVectorTy()) {
    site.setArgOperand(1, ConstantInt::getFalse(site.getContext()));
  } else if (match(site.getArgOperand(1), m_One())) {
    const unsigned bits = site.getType()->getIntegerBitWidth();
    const APInt last = APInt::getOneBitSet(bits, site.getIntrinsicID() == Intrinsic::cttz ? bits - 1 : 0);
    IRBuilder<> builder(&site);
    site.setArgOperand(0, builder.Insert(BinaryOperator::CreateOr(site.getArgOperand(0), builder.getInt(last))));
  }
}

void restrict_operands(Instruction& instruction) {
  const auto lanes = [&] { return cast<FixedVectorType>(instruction.getOperand(0)->getType())->getNumElements(); };
  if (instruction.isShift()) {
    reduce_operand(instruction, 1, instruction.getType()->getScalarSizeInBits());
  } else if (isa<ExtractElementInst, InsertElementInst>(instruction)) {
    reduce_operand(instruction, instruction.getNumOperands() - 1, lanes());
  } else if (auto* shuffle = dyn_cast<ShuffleVectorInst>(&instruction)) {
    SmallVector<int> mask(shuffle->getShuffleMask());
    for (const auto [lane, source] : enumerate(mask)) {
      source = source == PoisonMaskElem ? static_cast<int>(lane % lanes()) : source;
    }
    shuffle->setShuffleMask(mask);
  } else if (auto* site = dyn_cast<IntrinsicInst>(&instruction)) {
    if (is_contained({Intrinsic::abs, Intrinsic::ctlz, Intrinsic::cttz}, site->getIntrinsicID())) {
      define_for_every_number(*site);
    }
  }
}

void drop_promises(Instruction& instruction) {
  instruction.dropPoisonGeneratingFlags();
  instruction.dropUnknownNonDebugMetadata({LLVMContext::MD_prof, LLVMContext::MD_loop});
  if (!is_request_to_unroll(instruction.getMetadata(LLVMContext::MD_loop))) {
    instruction.setMetadata(LLVMContext::MD_loop, nullptr);
  }
  instruction.setMetadata(LLVMContext::MD_DIAssignID, nullptr);
  if (auto* load = dyn_cast<LoadInst>(&instruction)) {
    load->setVolatile(true);
    load->setAlignment(load->isAtomic() ? load->getAlign() : Align());
  } else if (auto* store = dyn_cast<StoreInst>(&instruction)) {
    store->setAlignment(store->isAtomic() ? store->getAlign() : Align());
  } else if (auto* site = dyn_cast<CallInst>(&instruction)) {
    site->setAttributes({});
    site->setCallingConv(CallingConv::C);
    // Every caller keeps its frame, so that a fault's stack trace is whole.
    site->setTailCall(site->getFunction()->getName().starts_with(kAdapterName));
  }
}

void drop_promises(Function& function) {
  const AttributeList old = function.getAttributes();
  function.setAttributes({});
  function.setCallingConv(CallingConv::C);
  function.setComdat(nullptr);
  for (const Attribute::AttrKind hint : {Attribute::Cold, Attribute::OptimizeForSize}) {
    if (old.hasFnAttr(hint)) {
      function.addFnAttr(hint);
    }
  }
}

}  // namespace

void trap_on_unreachable(Function& function) {
  for (UnreachableInst* end : all_of_kind<UnreachableInst>(function)) {
    if (end->getPrevNode() == nullptr || primitive_of(end->getPrevNode()) != Primitive::kTrap) {
      IRBuilder<> builder(end);
      trap(builder, abi::Trap::kUnreachable);
    }
  }
}

void define_behavior(Function& function) {
  drop_promises(function);
  trap_on_unreachable(function);
  // The builder folds constants, which can give undefined ones, so this is done before and after.
  define_constants(function);
  for (Instruction* instruction : all_of_kind(function)) {
    replace_operation(*instruction);
  }
  guard_divisions(function);
  define_constants(function);
  for (Instruction* instruction : all_of_kind(function)) {
    restrict_operands(*instruction);
    drop_promises(*instruction);
  }
}

}  // namespace cheri_jni::compiler
