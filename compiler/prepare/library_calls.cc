// The back end may call nothing by itself: such a call would be one that the verifier never saw.
#include "compiler/ir/editing.h"
#include "compiler/prepare/prepare.h"

namespace cheri_jni::compiler {
namespace {

// Each of these intrinsics has the name of its function in libm.
// clang-format off
constexpr Intrinsic::ID kMathIntrinsics[] = {
    Intrinsic::acos, Intrinsic::asin, Intrinsic::atan, Intrinsic::ceil, Intrinsic::cos, Intrinsic::cosh, Intrinsic::exp,
    Intrinsic::exp10, Intrinsic::exp2, Intrinsic::floor, Intrinsic::ldexp, Intrinsic::llrint, Intrinsic::llround,
    Intrinsic::log, Intrinsic::log10, Intrinsic::log2, Intrinsic::lrint, Intrinsic::lround, Intrinsic::nearbyint,
    Intrinsic::pow, Intrinsic::rint, Intrinsic::round, Intrinsic::sin, Intrinsic::sinh, Intrinsic::tan, Intrinsic::tanh,
    Intrinsic::trunc,
};
// clang-format on

std::string libm_name(StringRef stem, const Type* type) {
  return (stem + (type->isFloatTy() ? "f" : (type->isDoubleTy() ? "" : "l"))).str();
}

// GCC's name for a floating-point type, as its helpers spell it.
std::string mode_name(const Type* type) { return type->isFloatTy() ? "sf" : (type->isDoubleTy() ? "df" : "xf"); }

bool is_c_float(const Type* type) { return type->isFloatTy() || type->isDoubleTy() || type->isX86_FP80Ty(); }

std::string routine_for_intrinsic(const IntrinsicInst& site, const Type* type) {
  const Intrinsic::ID id = site.getIntrinsicID();
  const bool has_fma = site.getFunction()->getFnAttribute("target-features").getValueAsString().contains("+fma");
  if (is_contained(kMathIntrinsics, id) || id == Intrinsic::frexp ||
      (id == Intrinsic::fma && (!has_fma || type->isX86_FP80Ty()))) {
    return libm_name(Intrinsic::getBaseName(id).drop_front(StringRef("llvm.").size()), type);
  }
  if (type->isX86_FP80Ty() && (id == Intrinsic::minnum || id == Intrinsic::maxnum)) {
    return libm_name(id == Intrinsic::minnum ? "fmin" : "fmax", type);
  }
  return id == Intrinsic::powi ? "__powi" + mode_name(type) + "2" : "";
}

// Empty if the processor can do it.
std::string routine_for(const Instruction& instruction) {
  if (instruction.getNumOperands() == 0) {
    return "";
  }
  const Type* from = instruction.getOperand(0)->getType()->getScalarType();
  const Type* to = instruction.getType()->getScalarType();
  if (const auto* site = dyn_cast<IntrinsicInst>(&instruction)) {
    return is_c_float(from) ? routine_for_intrinsic(*site, from) : "";
  }
  const auto when_wide = [](const Type* type, const std::string& name) { return type->isIntegerTy(128) ? name : ""; };
  switch (instruction.getOpcode()) {
    case Instruction::FRem:
      return is_c_float(to) ? libm_name("fmod", to) : "";
    case Instruction::SDiv:
      return when_wide(to, "__divti3");
    case Instruction::UDiv:
      return when_wide(to, "__udivti3");
    case Instruction::SRem:
      return when_wide(to, "__modti3");
    case Instruction::URem:
      return when_wide(to, "__umodti3");
    case Instruction::SIToFP:
      return is_c_float(to) ? when_wide(from, "__floatti" + mode_name(to)) : "";
    case Instruction::UIToFP:
      return is_c_float(to) ? when_wide(from, "__floatunti" + mode_name(to)) : "";
    case Instruction::FPToSI:
      return is_c_float(from) ? when_wide(to, "__fix" + mode_name(from) + "ti") : "";
    case Instruction::FPToUI:
      return is_c_float(from) ? when_wide(to, "__fixuns" + mode_name(from) + "ti") : "";
    default:
      return "";
  }
}

Value* call_routine(IRBuilder<>& builder, StringRef name, Type* result, ArrayRef<Value*> arguments) {
  // Clang passes a 128-bit integer as two words, and returns it as a pair.
  SmallVector<Value*> passed;
  for (Value* argument : arguments) {
    if (argument->getType()->isIntegerTy(128)) {
      passed.push_back(builder.CreateTrunc(argument, builder.getInt64Ty()));
      argument = builder.CreateTrunc(builder.CreateLShr(argument, 64), builder.getInt64Ty());
    }
    passed.push_back(argument);
  }
  const bool is_wide = result->isIntegerTy(128);
  const auto types = to_vector(map_range(passed, [](Value* value) { return value->getType(); }));
  FunctionType* type =
      FunctionType::get(is_wide ? StructType::get(builder.getInt64Ty(), builder.getInt64Ty()) : result, types, false);
  Value* value = builder.CreateCall(builder.GetInsertBlock()->getModule()->getOrInsertFunction(name, type), passed);
  if (!is_wide) {
    return value;
  }
  const auto half = [&](unsigned index) {
    return builder.CreateZExt(builder.CreateExtractValue(value, index), result);
  };
  return builder.CreateOr(half(0), builder.CreateShl(half(1), 64));
}

// The intrinsic returns the exponent, where the function stores it.
Value* call_frexp(IRBuilder<>& builder, StringRef name, Type* result, Value* number) {
  BasicBlock& entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
  Value* exponent = IRBuilder<>(&entry, entry.begin()).CreateAlloca(builder.getInt32Ty());
  Value* fraction = call_routine(builder, name, number->getType(), {number, exponent});
  return builder.CreateInsertValue(builder.CreateInsertValue(Constant::getNullValue(result), fraction, 0),
                                   builder.CreateLoad(builder.getInt32Ty(), exponent), 1);
}

}  // namespace

void expose_library_calls(Function& function) {
  for (Instruction* instruction : all_of_kind(function)) {
    const std::string name = routine_for(*instruction);
    if (name.empty()) {
      continue;
    }
    if (name == function.getName()) {
      fail(place_of(*instruction) + Twine(": ") + name + " is defined by an operation that needs " + name);
    }
    IRBuilder<> builder(instruction);
    const SmallVector<Value*> operands(drop_end(instruction->operand_values(), isa<CallInst>(instruction) ? 1 : 0));
    Type* type = instruction->getType();
    if (type->isStructTy()) {
      replace(instruction, call_frexp(builder, name, type, operands[0]));
    } else if (auto* vector = dyn_cast<FixedVectorType>(type)) {
      Value* result = Constant::getNullValue(vector);
      for (unsigned lane = 0; lane < vector->getNumElements(); ++lane) {
        const auto lanes = to_vector(map_range(operands, [&](Value* operand) {
          return operand->getType()->isVectorTy() ? builder.CreateExtractElement(operand, lane) : operand;
        }));
        result =
            builder.CreateInsertElement(result, call_routine(builder, name, vector->getElementType(), lanes), lane);
      }
      replace(instruction, result);
    } else {
      replace(instruction, call_routine(builder, name, type, operands));
    }
  }
}

}  // namespace cheri_jni::compiler
