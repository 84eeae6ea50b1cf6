// The System V convention puts structures and variadic arguments on the native stack, which a sandbox cannot name.
// They go in a local of the caller instead, so the callee gets an ordinary pointer with exact bounds.
#include "compiler/ir/editing.h"
#include "compiler/lower/lower.h"
#include "compiler/prepare/prepare.h"

namespace cheri_jni::compiler {
namespace {

constexpr std::uint64_t kWordSize = 8;

// Clang's va_arg reads from the overflow area once these two offsets say that the registers are used up.
constexpr std::uint32_t kIntegerRegistersEnd = 48;
constexpr std::uint32_t kFloatRegistersEnd = 176;
constexpr std::uint64_t kVaListSize = 24;

Value* new_local(CallInst& site, std::uint64_t size) {
  BasicBlock& entry = site.getFunction()->getEntryBlock();
  IRBuilder<> builder(&entry, entry.begin());
  return builder.CreateAlloca(ArrayType::get(builder.getInt8Ty(), size));
}

std::uint64_t size_of_argument(const CallInst& site, unsigned index) {
  Type* type = site.isByValArgument(index) ? site.getParamByValType(index) : site.getArgOperand(index)->getType();
  return site.getDataLayout().getTypeAllocSize(type);
}

bool holds_long_double(const Type* type) { return type->isX86_FP80Ty() || any_of(type->subtypes(), holds_long_double); }

// What could have gone in registers takes the next words, as prepare/variadics.cc explains.
Align alignment_of_argument(const CallInst& site, unsigned index) {
  Type* type = site.isByValArgument(index) ? site.getParamByValType(index) : site.getArgOperand(index)->getType();
  if (size_of_argument(site, index) <= 2 * kWordSize && !holds_long_double(type)) {
    return Align(kWordSize);
  }
  return site.isByValArgument(index) ? site.getParamAlign(index).valueOrOne()
                                     : site.getDataLayout().getABITypeAlign(type);
}

void store_argument(IRBuilder<>& builder, CallInst& site, unsigned index, Value* destination) {
  Value* argument = site.getArgOperand(index);
  if (site.isByValArgument(index)) {
    builder.CreateMemCpy(destination, Align(), argument, Align(), size_of_argument(site, index));
  } else if (argument->getType()->isIntegerTy() && argument->getType()->getIntegerBitWidth() < 64) {
    builder.CreateStore(builder.CreateZExt(argument, builder.getInt64Ty()), destination);
  } else {
    builder.CreateStore(argument, destination);
  }
}

// Null if there are none.
Value* pack_variadic_arguments(IRBuilder<>& builder, CallInst& site) {
  const unsigned first = site.getFunctionType()->getNumParams();
  if (site.arg_size() == first) {
    return Constant::getNullValue(builder.getPtrTy());
  }
  SmallVector<std::uint64_t> offsets;
  std::uint64_t size = 0;
  for (unsigned index = first; index < site.arg_size(); ++index) {
    offsets.push_back(alignTo(size, alignment_of_argument(site, index)));
    size = alignTo(offsets.back() + size_of_argument(site, index), kWordSize);
  }
  Value* buffer = new_local(site, size);
  for (const auto [position, offset] : enumerate(offsets)) {
    store_argument(builder, site, first + position, builder.CreatePtrAdd(buffer, builder.getInt64(offset)));
  }
  return buffer;
}

FunctionType* with_buffer_parameter(FunctionType* type) {
  SmallVector<Type*> parameters(type->params());
  parameters.push_back(PointerType::get(type->getContext(), 0));
  return FunctionType::get(type->getReturnType(), parameters, false);
}

void lower_arguments_of(CallInst& site) {
  IRBuilder<> builder(&site);
  FunctionType* type = site.getFunctionType();
  for (unsigned index = 0; index < type->getNumParams(); ++index) {
    if (site.isByValArgument(index)) {
      Value* copy = new_local(site, size_of_argument(site, index));
      store_argument(builder, site, index, copy);
      site.setArgOperand(index, copy);
    }
  }
  if (type->isVarArg()) {
    SmallVector<Value*> arguments(site.arg_begin(), site.arg_begin() + type->getNumParams());
    arguments.push_back(pack_variadic_arguments(builder, site));
    CallInst* lowered = builder.CreateCall(with_buffer_parameter(type), site.getCalledOperand(), arguments);
    lowered->addFnAttr(Attribute::get(site.getContext(), kVariadicMark));
    replace(&site, lowered);
  }
}

Function* with_type(Function& old, FunctionType* type) {
  Function* function = Function::Create(type, old.getLinkage(), "", old.getParent());
  function->takeName(&old);
  function->copyAttributesFrom(&old);
  function->copyMetadata(&old, 0);
  function->setIsNewDbgInfoFormat(old.IsNewDbgInfoFormat);
  function->splice(function->begin(), &old);
  for (Argument& argument : old.args()) {
    argument.replaceAllUsesWith(function->getArg(argument.getArgNo()));
  }
  old.replaceAllUsesWith(function);
  old.eraseFromParent();
  return function;
}

// Null unless the result is narrower than an int.
FunctionType* with_wide_result(const FunctionType* type) {
  const Type* result = type->getReturnType();
  return result->isIntegerTy() && result->getIntegerBitWidth() < 32
             ? FunctionType::get(Type::getInt32Ty(type->getContext()), type->params(), type->isVarArg())
             : nullptr;
}

}  // namespace

void widen_results(Module& module) {
  for (Function* function : definitions(module)) {
    for (CallInst* site : all_of_kind<CallInst>(*function)) {
      const auto* callee = dyn_cast<Function>(site->getCalledOperand());
      FunctionType* type = with_wide_result(site->getFunctionType());
      if (type != nullptr && (callee == nullptr || !callee->isDeclaration())) {
        IRBuilder<> builder(site);
        CallInst* wide = builder.CreateCall(type, site->getCalledOperand(), SmallVector<Value*>(site->args()));
        wide->setAttributes(site->getAttributes());
        replace(site, builder.CreateTrunc(wide, site->getType()));
      }
    }
    if (FunctionType* type = with_wide_result(function->getFunctionType())) {
      const bool is_signed = function->hasRetAttribute(Attribute::SExt);
      for (ReturnInst* end : all_of_kind<ReturnInst>(*with_type(*function, type))) {
        end->setOperand(0, IRBuilder<>(end).CreateIntCast(end->getReturnValue(), type->getReturnType(), is_signed));
      }
    }
  }
}

void lower_arguments(Module& module) {
  for (Function* function : definitions(module)) {
    Value* buffer = Constant::getNullValue(PointerType::get(module.getContext(), 0));
    if (function->isVarArg()) {
      function = with_type(*function, with_buffer_parameter(function->getFunctionType()));
      function->addFnAttr(kVariadicMark);
      buffer = function->getArg(function->arg_size() - 1);
    }
    for (CallInst* site : all_of_kind<CallInst>(*function)) {
      IRBuilder<> builder(site);
      if (auto* start = dyn_cast<VAStartInst>(site)) {
        builder.CreateStore(builder.getInt64(std::uint64_t{kFloatRegistersEnd} << 32 | kIntegerRegistersEnd),
                            start->getArgList());
        builder.CreateStore(buffer, builder.CreatePtrAdd(start->getArgList(), builder.getInt64(kWordSize)));
        start->eraseFromParent();
      } else if (auto* copy = dyn_cast<VACopyInst>(site)) {
        builder.CreateMemCpy(copy->getDest(), Align(), copy->getSrc(), Align(), kVaListSize);
        copy->eraseFromParent();
      } else {
        lower_arguments_of(*site);
      }
    }
  }
}

}  // namespace cheri_jni::compiler
