#include "compiler/verifier/allowed.h"

#include "compiler/ir/primitives.h"
#include "compiler/verifier/accesses.h"
#include "compiler/verifier/linear.h"

namespace cheri_jni::compiler {
namespace {

// clang-format off
constexpr Intrinsic::ID kAllowedIntrinsics[] = {
    Intrinsic::memcpy, Intrinsic::memmove, Intrinsic::memset,
    Intrinsic::abs, Intrinsic::smax, Intrinsic::smin, Intrinsic::umax, Intrinsic::umin, Intrinsic::scmp, Intrinsic::ucmp,
    Intrinsic::bitreverse, Intrinsic::bswap, Intrinsic::ctlz, Intrinsic::ctpop, Intrinsic::cttz, Intrinsic::fshl,
    Intrinsic::fshr, Intrinsic::sadd_sat, Intrinsic::ssub_sat, Intrinsic::uadd_sat, Intrinsic::usub_sat,
    Intrinsic::sadd_with_overflow, Intrinsic::ssub_with_overflow, Intrinsic::smul_with_overflow,
    Intrinsic::uadd_with_overflow, Intrinsic::usub_with_overflow, Intrinsic::umul_with_overflow,
    Intrinsic::copysign, Intrinsic::fabs, Intrinsic::fma, Intrinsic::fmuladd, Intrinsic::fptosi_sat,
    Intrinsic::fptoui_sat, Intrinsic::is_fpclass, Intrinsic::maximum, Intrinsic::maxnum, Intrinsic::minimum,
    Intrinsic::minnum, Intrinsic::sqrt,
    Intrinsic::vector_reduce_add, Intrinsic::vector_reduce_and, Intrinsic::vector_reduce_fadd,
    Intrinsic::vector_reduce_fmax, Intrinsic::vector_reduce_fmin, Intrinsic::vector_reduce_fmul,
    Intrinsic::vector_reduce_mul, Intrinsic::vector_reduce_or, Intrinsic::vector_reduce_smax,
    Intrinsic::vector_reduce_smin, Intrinsic::vector_reduce_umax, Intrinsic::vector_reduce_umin,
    Intrinsic::vector_reduce_xor,
};
// clang-format on

// The instruction sets in the psABI's levels. Only their pure members are allowed.
constexpr StringLiteral kVectorFamilies[] = {"sse.", "sse2.",   "sse3.", "ssse3.", "sse41.",     "sse42.",
                                             "avx.", "avx512.", "avx2.", "bmi.",   "vcvtps2ph.", "fma."};

bool mentions_address(const Type* type) {
  return (type->isPointerTy() && type->getPointerAddressSpace() != 0) || any_of(type->subtypes(), mentions_address);
}

bool is_defined_constant(const Constant* constant) {
  if (const auto* expression = dyn_cast<ConstantExpr>(constant)) {
    return is_contained({Instruction::IntToPtr, Instruction::PtrToInt}, expression->getOpcode()) &&
           is_defined_constant(expression->getOperand(0));
  }
  if (isa<ConstantAggregate>(constant)) {
    return all_of(constant->operands(), [](const Use& part) { return is_defined_constant(cast<Constant>(part)); });
  }
  return isa<GlobalVariable, ConstantData>(constant) && !isa<UndefValue>(constant);
}

// Addresses come from three primitives, and go only into offsets and accesses.
bool may_hold_address(const Use& use) {
  auto* user = cast<Instruction>(use.getUser());
  if (isa<Constant>(use.get())) {
    return false;
  }
  if (isa<GetElementPtrInst>(user)) {
    return user->getType()->isPointerTy();
  }
  return (isa<ExtractValueInst>(user) && primitive_of(use.get()) == Primitive::kDecode) ||
         (primitive_of(user) == Primitive::kPublish && primitive_of(use.get()) == Primitive::kLocal) ||
         any_of(accesses_of(*user), [&](const Access& access) { return access.operand == &use; });
}

// The back end assumes that padding bits in memory are zero.
bool has_padding_bits(Type* type) {
  return type->isIntegerTy() ? type->getIntegerBitWidth() % 8 != 0 : any_of(type->subtypes(), has_padding_bits);
}

const char* objection_to_primitive(const CallInst& site, Primitive primitive) {
  std::uint64_t number = 0;
  switch (primitive) {
    case Primitive::kGlobal:
      return isa<GlobalVariable>(site.getArgOperand(0)) ? nullptr : "the address of what is not a global";
    case Primitive::kLocal:
      return match(site.getArgOperand(0), m_ConstantInt(number)) && number <= abi::kMaximumObjectSize
                 ? nullptr
                 : "a local of unknown size";
    case Primitive::kReadScratch:
    case Primitive::kWriteScratch:
      return match(site.getArgOperand(0), m_ConstantInt(number)) && number < std::size(abi::ThreadBlock{}.scratch)
                 ? nullptr
                 : "a scratch word that does not exist";
    case Primitive::kFunctionAt:
      return all_of(site.uses(),
                    [](const Use& use) {
                      return isa<CallInst>(use.getUser()) && cast<CallInst>(use.getUser())->isCallee(&use);
                    })
                 ? nullptr
                 : "a code address used as data";
    default:
      return primitive < Primitive::kCompareUnchecked ? nullptr : "an unchecked primitive";
  }
}

const char* objection_to_call(const CallInst& site) {
  if (site.getFunctionType()->isVarArg() || site.hasOperandBundles() || site.getCallingConv() != CallingConv::C ||
      !site.getAttributes().isEmpty()) {
    return "a call that is variadic or has attributes";
  }
  const Function* callee = site.getCalledFunction();  // Null if the types differ.
  if (callee == nullptr) {
    const Value* target = site.getCalledOperand();
    return isa<CallInst>(target) && primitive_of(target) == Primitive::kFunctionAt ? nullptr : "an unchecked call";
  }
  if (const Primitive primitive = primitive_of(callee); primitive != Primitive::kNone) {
    return objection_to_primitive(site, primitive);
  }
  if (callee->isDeclaration() && !is_allowed_intrinsic(*callee)) {
    return "a call of something outside the sandbox";
  }
  const bool counts_bits = is_contained({Intrinsic::ctlz, Intrinsic::cttz}, callee->getIntrinsicID());
  const auto is_not_zero = [](const APInt& number) { return !number.isZero(); };
  if (counts_bits && match(site.getArgOperand(0), m_Or(m_Value(), m_CheckedInt(is_not_zero)))) {
    return nullptr;
  }
  const bool has_poison_flag = counts_bits || callee->getIntrinsicID() == Intrinsic::abs;
  return has_poison_flag && !match(site.getArgOperand(1), m_Zero()) ? "a result that may be undefined" : nullptr;
}

const char* objection_to_operation(const Instruction& instruction) {
  const auto below = [&](unsigned operand, std::uint64_t limit) {
    return greatest_value(instruction.getOperand(operand)) < limit ? nullptr
                                                                   : "a shift or an index that may be too large";
  };
  const auto elements = [&] { return cast<FixedVectorType>(instruction.getOperand(0)->getType())->getNumElements(); };
  switch (instruction.getOpcode()) {
    case Instruction::Call:
      return objection_to_call(cast<CallInst>(instruction));
    case Instruction::Load: {
      // Volatile, so that the back end cannot check one reading of a value and use another.
      const auto& load = cast<LoadInst>(instruction);
      return load.isVolatile() && !has_padding_bits(load.getType()) && (load.isAtomic() || load.getAlign() == 1)
                 ? nullptr
                 : "a load that trusts memory";
    }
    case Instruction::Store: {
      const auto& store = cast<StoreInst>(instruction);
      return store.isAtomic() || store.getAlign() == 1 ? nullptr : "a store that assumes alignment";
    }
    case Instruction::Shl:
    case Instruction::LShr:
    case Instruction::AShr:
      return below(1, instruction.getType()->getScalarSizeInBits());
    case Instruction::ExtractElement:
      return below(1, elements());
    case Instruction::InsertElement:
      return below(2, elements());
    case Instruction::ShuffleVector:
      return is_contained(cast<ShuffleVectorInst>(instruction).getShuffleMask(), PoisonMaskElem)
                 ? "a result that may be undefined"
                 : nullptr;
    case Instruction::Unreachable: {
      const Instruction* previous = instruction.getPrevNode();
      return previous != nullptr && primitive_of(previous) == Primitive::kTrap ? nullptr : "unreachable with no trap";
    }
    case Instruction::FPToSI:
    case Instruction::FPToUI:
    case Instruction::FRem:
    case Instruction::AddrSpaceCast:
      return "an instruction that is not allowed";
    default:
      return isa<BinaryOperator, UnaryOperator, CastInst, CmpInst, SelectInst, PHINode, GetElementPtrInst,
                 ExtractValueInst, InsertValueInst, AtomicRMWInst, AtomicCmpXchgInst, FenceInst, BranchInst, SwitchInst,
                 ReturnInst>(instruction)
                 ? nullptr
                 : "an instruction that is not allowed";
  }
}

}  // namespace

bool is_allowed_type(const Type* type) {
  if (isa<FixedVectorType, ArrayType, StructType, FunctionType>(type)) {
    return all_of(type->subtypes(), is_allowed_type);
  }
  return type->isIntOrPtrTy() || type->isIEEELikeFPTy() || type->isX86_FP80Ty() || type->isVoidTy() ||
         type->isLabelTy();
}

bool is_allowed_atomic(Instruction& instruction) {
  return all_of(accesses_of(instruction), [](const Access& access) {
    return is_contained({1U, 2U, 4U, 8U}, cast<ConstantInt>(access.size)->getZExtValue());
  });
}

bool is_request_to_unroll(const MDNode* node) {
  const auto* request =
      node != nullptr && node->getNumOperands() == 2 ? dyn_cast_or_null<MDNode>(node->getOperand(1)) : nullptr;
  if (request == nullptr || request->getNumOperands() != 2 || request->getOperand(0) == nullptr ||
      !request->getOperand(0).equalsStr(kUnrollCount)) {
    return false;
  }
  const auto* count = mdconst::dyn_extract_or_null<ConstantInt>(request->getOperand(1));
  return count != nullptr && (count->equalsInt(2) || count->equalsInt(4));
}

bool is_allowed_intrinsic(const Function& intrinsic) {
  StringRef name = intrinsic.getName();
  if (intrinsic.getIntrinsicID() == Intrinsic::not_intrinsic || !name.consume_front("llvm.x86.")) {
    return is_contained(kAllowedIntrinsics, intrinsic.getIntrinsicID());
  }
  if (is_contained({"sse2.pause", "sse.sfence", "sse2.lfence", "sse2.mfence"}, name)) {
    return true;
  }

  const auto is_plain = [](const Type* type) { return type->isIntOrIntVectorTy() || type->isFPOrFPVectorTy(); };
  return intrinsic.doesNotAccessMemory() && all_of(intrinsic.getFunctionType()->subtypes(), is_plain) &&
         any_of(kVectorFamilies, [&](StringRef family) { return name.starts_with(family); });
}

const char* objection_to(Instruction& instruction) {
  if (!is_allowed_type(instruction.getType()) ||
      !all_of(instruction.operand_values(), [](const Value* operand) { return is_allowed_type(operand->getType()); })) {
    return "a forbidden type";
  }
  if (instruction.isAtomic() && !is_allowed_atomic(instruction)) {
    return "an atomic that is too wide";
  }
  if (instruction.hasPoisonGeneratingFlags()) {
    return "a result that may be undefined";
  }
  SmallVector<std::pair<unsigned, MDNode*>> notes;
  instruction.getAllMetadataOtherThanDebugLoc(notes);
  if (any_of(notes, [](const auto& note) {
        return note.first != LLVMContext::MD_prof &&
               !(note.first == LLVMContext::MD_loop && is_request_to_unroll(note.second));
      })) {
    return "metadata that the back end might trust";
  }
  const auto* site = dyn_cast<CallInst>(&instruction);
  for (const Use& operand : instruction.operands()) {
    if (mentions_address(operand->getType()) && !may_hold_address(operand)) {
      return "a real address used as data";
    }
    const auto* constant = dyn_cast<Constant>(operand);
    if (constant != nullptr && !(site != nullptr && site->isCallee(&operand)) && !is_defined_constant(constant)) {
      return "a constant that is undefined or is a code address";
    }
  }
  return objection_to_operation(instruction);
}

}  // namespace cheri_jni::compiler
