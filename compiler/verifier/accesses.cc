#include "compiler/verifier/accesses.h"

#include "compiler/ir/primitives.h"

namespace cheri_jni::compiler {

SmallVector<Access, 2> accesses_of(Instruction& instruction) {
  using enum abi::Permission;
  const auto typed = [&](unsigned operand, Type* type, bool writes) -> SmallVector<Access, 2> {
    const std::uint64_t size = instruction.getDataLayout().getTypeStoreSize(type);
    const abi::Permission for_pointers = writes ? kStorePointer : kLoadPointer;
    const abi::Permission for_data = writes ? kStore : kLoad;
    return {{&instruction.getOperandUse(operand), ConstantInt::get(Type::getInt64Ty(type->getContext()), size),
             type->isPtrOrPtrVectorTy() ? for_pointers : for_data}};
  };
  // The size is the third argument of each of these routines.
  const auto bytes = [&](unsigned operand, abi::Permission permission) {
    return Access{&instruction.getOperandUse(operand), instruction.getOperand(2), permission};
  };

  if (isa<LoadInst>(instruction)) {
    return typed(0, instruction.getType(), false);
  }
  if (isa<StoreInst>(instruction)) {
    return typed(1, instruction.getOperand(0)->getType(), true);
  }
  if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)) {
    return typed(0, instruction.getOperand(1)->getType(), true);
  }
  if (isa<MemTransferInst>(instruction)) {
    return {bytes(1, kLoad), bytes(0, kStore)};
  }
  if (isa<MemSetInst>(instruction)) {
    return {bytes(0, kStore)};
  }
  switch (primitive_of(&instruction)) {
    case Primitive::kCompareBytes:
    case Primitive::kCompareUnchecked:
      return {bytes(0, kLoad), bytes(1, kLoad)};
    case Primitive::kFindByte:
    case Primitive::kFindUnchecked:
      return {bytes(0, kLoad)};
    default:
      return {};
  }
}

}  // namespace cheri_jni::compiler
