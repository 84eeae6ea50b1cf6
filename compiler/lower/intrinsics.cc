#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/lower/lower.h"
#include "compiler/verifier/allowed.h"
#include "libcheri-jni/abi/operations.h"

namespace cheri_jni::compiler {
namespace {

// An empty statement was only a barrier to the optimiser. Each of its outputs is the input tied to it, or zero.
void lower_assembly(CallBase& site) {
  const auto* assembly = cast<InlineAsm>(site.getCalledOperand());
  if (!isa<CallInst>(site) || !is_contained({"", "nop", "pause"}, StringRef(assembly->getAsmString()).trim(" \t\n;"))) {
    refuse(place_of(site), "assembly");
  }
  IRBuilder<> builder(&site);
  Type* type = site.getType();
  Value* result = type->isVoidTy() ? nullptr : Constant::getNullValue(type);
  const InlineAsm::ConstraintInfoVector constraints = assembly->ParseConstraints();
  unsigned output = 0;
  for (const InlineAsm::ConstraintInfo& constraint : constraints) {
    if (constraint.Type != InlineAsm::isOutput) {
      continue;
    }
    const auto index_of = [&](const InlineAsm::ConstraintInfo* which) {
      return std::count_if(constraints.data(), which, [](const auto& other) { return other.hasArg(); });
    };
    Value* input =
        constraint.hasMatchingInput() ? site.getArgOperand(index_of(&constraints[constraint.MatchingInput])) : nullptr;
    if (input != nullptr) {
      Type* direct = type->isStructTy() && !constraint.isIndirect ? type->getStructElementType(output) : type;
      input = convert_bits(builder, input,
                           constraint.isIndirect ? site.getParamElementType(index_of(&constraint)) : direct);
      if (input == nullptr) {
        refuse(place_of(site), "assembly whose operands differ in type");
      }
      if (constraint.isIndirect) {
        builder.CreateStore(input, site.getArgOperand(index_of(&constraint)));
      } else {
        result = type->isStructTy() ? builder.CreateInsertValue(result, input, output) : input;
      }
    }
    output += constraint.isIndirect ? 0 : 1;
  }
  replace(&site, result);
}

// What an intrinsic that does nothing here leaves behind. Empty if it is not one of those; null if it has no result.
std::optional<Value*> plain_equivalent(IRBuilder<>& builder, IntrinsicInst& site) {
  const auto argument = [&](unsigned index) { return site.getArgOperand(index); };
  switch (site.getIntrinsicID()) {
    case Intrinsic::assume:
    case Intrinsic::clear_cache:
    case Intrinsic::donothing:
    case Intrinsic::experimental_noalias_scope_decl:
    case Intrinsic::lifetime_end:
    case Intrinsic::lifetime_start:
    case Intrinsic::prefetch:
    case Intrinsic::sideeffect:
    case Intrinsic::vaend:
    case Intrinsic::var_annotation:
    case Intrinsic::x86_avx_vzeroall:
    case Intrinsic::x86_avx_vzeroupper:
      return nullptr;
    case Intrinsic::annotation:
    case Intrinsic::arithmetic_fence:
    case Intrinsic::expect:
    case Intrinsic::expect_with_probability:
    case Intrinsic::ptr_annotation:
    case Intrinsic::threadlocal_address:
      return argument(0);
    case Intrinsic::is_constant:
      return builder.getFalse();
    case Intrinsic::objectsize:
      return ConstantInt::getSigned(site.getType(), match(argument(1), m_One()) ? 0 : -1);
    case Intrinsic::get_rounding:
      return builder.getInt32(1);  // To nearest: a sandbox cannot change it.
    case Intrinsic::debugtrap:
    case Intrinsic::trap:
    case Intrinsic::ubsantrap:
      return trap(builder, abi::Trap::kUnreachable);
    case Intrinsic::ptrmask:
      return builder.CreateIntToPtr(
          builder.CreateAnd(builder.CreatePtrToInt(argument(0), argument(1)->getType()), argument(1)), site.getType());
    case Intrinsic::stacksave:
      return builder.CreateIntToPtr(call(builder, Primitive::kMark), site.getType());
    case Intrinsic::stackrestore:
      return call(builder, Primitive::kRelease, {builder.CreatePtrToInt(argument(0), builder.getInt64Ty())});
    case Intrinsic::x86_avx_ldu_dq_256:
    case Intrinsic::x86_sse3_ldu_dq:
      return builder.CreateLoad(site.getType(), argument(0));
    case Intrinsic::memcpy_inline:
      return builder.CreateMemCpy(argument(0), Align(), argument(1), Align(),
                                  builder.CreateZExt(argument(2), builder.getInt64Ty()));
    case Intrinsic::memset_inline:
      return builder.CreateMemSet(argument(0), argument(1), builder.CreateZExt(argument(2), builder.getInt64Ty()),
                                  Align());
    case Intrinsic::fmuladd:
      // The whole program is compiled for one processor level, which must not change how this function rounds.
      if (!site.getFunction()->getFnAttribute("target-features").getValueAsString().contains("+fma")) {
        return builder.CreateFAdd(builder.CreateFMul(argument(0), argument(1)), argument(2));
      }
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

void lower_intrinsic(IntrinsicInst& site) {
  IRBuilder<> builder(&site);
  const Intrinsic::ID id = site.getIntrinsicID();
  if (const std::optional<Value*> equivalent = plain_equivalent(builder, site)) {
    replace(&site, *equivalent);
  } else if (id != Intrinsic::vastart && id != Intrinsic::vacopy && !is_allowed_intrinsic(*site.getCalledFunction())) {
    refuse(place_of(site),
           "the built-in operation \"" + Intrinsic::getBaseName(id).drop_front(StringRef("llvm.").size()) + "\"");
  }
}

Value* readable_bytes(IRBuilder<>& builder, Value* pointer) {
  Value* slot = call(builder, Primitive::kDecode, {pointer});
  Value* offset = builder.CreateSub(builder.CreatePtrToInt(pointer, builder.getInt64Ty()),
                                    builder.CreateExtractValue(slot, kStartField));
  return builder.CreateBinaryIntrinsic(Intrinsic::usub_sat, builder.CreateExtractValue(slot, kFirstLengthField),
                                       offset);
}

// These would need the C library's help, or the processor would fault on a misaligned one.
void refuse_unsupported_types(Instruction& instruction) {
  const auto is_soft_float = [](const Value* value) {
    const Type* type = value->getType()->getScalarType();
    return type->is16bitFPTy() || type->isFP128Ty();
  };
  if (isa<BinaryOperator, FCmpInst, FPExtInst, FPTruncInst, FPToSIInst, FPToUIInst, SIToFPInst, UIToFPInst>(
          instruction) &&
      (is_soft_float(&instruction) || is_soft_float(instruction.getOperand(0)))) {
    refuse(place_of(instruction), "arithmetic on 16-bit or 128-bit floating point");
  }
  if (instruction.isAtomic() && !is_allowed_atomic(instruction)) {
    refuse(place_of(instruction), "an atomic operation on more than 8 bytes");
  }
  if (instruction.getType()->isX86_MMXTy()) {
    refuse(place_of(instruction), "MMX");
  }
}

}  // namespace

void lower_intrinsics(Function& function) {
  for (Instruction* instruction : all_of_kind(function)) {
    refuse_unsupported_types(*instruction);
    auto* site = dyn_cast<CallBase>(instruction);
    if (site == nullptr) {
      continue;
    }
    if (site->isInlineAsm()) {
      lower_assembly(*site);
    } else if (auto* intrinsic = dyn_cast<IntrinsicInst>(site)) {
      lower_intrinsic(*intrinsic);
    } else if (primitive_of(site) == Primitive::kHostCall && !isa<ConstantInt>(site->getArgOperand(0))) {
      // Whether the program narrows has to be evident: see narrows.
      IRBuilder<> builder(site);
      trap_unless(builder, builder.CreateICmpNE(site->getArgOperand(0), builder.getInt64(CHERI_JNI_NARROW)),
                  abi::Trap::kUnreachable);
    } else if (primitive_of(site) == Primitive::kConceal) {
      replace(site, site->getArgOperand(0));
    } else if (primitive_of(site) == Primitive::kReadable) {
      IRBuilder<> builder(site);
      replace(site, readable_bytes(builder, site->getArgOperand(0)));
    }
  }
}

}  // namespace cheri_jni::compiler
