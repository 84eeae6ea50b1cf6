#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/prepare/prepare.h"
#include "compiler/verifier/accesses.h"

namespace cheri_jni::compiler {
namespace {

// With these, LLVM would know an allocation's size and lifetime, and delete accesses outside them.
template <typename FunctionOrCall>
void forget_allocation(FunctionOrCall& target) {
  target.removeFnAttr(Attribute::AllocSize);
  target.removeFnAttr(Attribute::AllocKind);
  target.removeRetAttr(Attribute::NoAlias);
}

std::optional<std::uint64_t> size_of_object(const Value* object, const DataLayout& layout) {
  if (const auto* local = dyn_cast<AllocaInst>(object)) {
    return local->getAllocationSize(layout);
  }
  if (const auto* global = dyn_cast<GlobalVariable>(object); global != nullptr && global->hasInitializer()) {
    return layout.getTypeAllocSize(global->getValueType());
  }
  return std::nullopt;
}

bool is_evident_fault(const Access& access, const DataLayout& layout) {
  if (implies(access.permission, abi::Permission::kStore)) {
    const auto* global = dyn_cast<GlobalVariable>(getUnderlyingObject(access.operand->get()));
    if (global != nullptr && global->isConstant()) {
      return true;
    }
  }
  APInt offset(64, 0);
  const Value* object = access.operand->get()->stripAndAccumulateConstantOffsets(layout, offset, true);
  const std::optional<std::uint64_t> length = size_of_object(object, layout);
  std::uint64_t size = 0;
  return length && match(access.size, m_ConstantInt(size)) && size > 0 &&
         (size > *length || offset.ugt(*length - size));
}

}  // namespace

void keep_faults(Module& module) {
  for (Function& function : module) {
    if (function.isIntrinsic()) {
      continue;
    }
    forget_allocation(function);
    function.addFnAttr(Attribute::NullPointerIsValid);
    for (CallInst* site : all_of_kind<CallInst>(function)) {
      forget_allocation(*site);
    }
  }
}

void conceal_evident_overruns(Function& function) {
  for (Instruction& instruction : instructions(function)) {
    for (const Access& access : accesses_of(instruction)) {
      if (is_evident_fault(access, function.getDataLayout())) {
        // An offset marked inbounds would be poison, so the object is concealed beneath a fresh one.
        APInt offset(64, 0);
        Value* object =
            access.operand->get()->stripAndAccumulateConstantOffsets(function.getDataLayout(), offset, true);
        IRBuilder<> builder(&instruction);
        access.operand->set(builder.CreatePtrAdd(call(builder, Primitive::kConceal, {object}), builder.getInt(offset)));
      }
    }
  }
}

}  // namespace cheri_jni::compiler
