// Clang splits an __int128, or a small structure, into words when it expects them to go in registers. A caller then
// cannot tell how they were aligned, so in a sandbox's buffer they are not, and va_arg must not skip any padding.
#include "compiler/ir/editing.h"
#include "compiler/prepare/prepare.h"

namespace cheri_jni::compiler {
namespace {

// Both are loads from one va_list, whose first two fields are the registers' offsets.
bool reads_field_of_list(const Value* offset, const LoadInst& area) {
  const auto* load = dyn_cast<LoadInst>(offset);
  return load != nullptr && load->getType()->isIntegerTy(32) &&
         load->getPointerOperand()->stripInBoundsConstantOffsets() ==
             area.getPointerOperand()->stripInBoundsConstantOffsets();
}

// Whether va_arg comes to this block once the registers are used up.
bool follows_test_of_registers(const BasicBlock& block, const LoadInst& area) {
  const BasicBlock* previous = block.getSinglePredecessor();
  const auto* branch = previous != nullptr ? dyn_cast<BranchInst>(previous->getTerminator()) : nullptr;
  if (branch == nullptr || !branch->isConditional()) {
    return false;
  }
  // There are two tests if the type needs both kinds of register.
  Value* test = branch->getCondition();
  std::ignore = match(test, m_And(m_Value(), m_Value(test)));
  const auto* comparison = dyn_cast<ICmpInst>(test);
  return comparison != nullptr && comparison->getPredicate() == ICmpInst::ICMP_ULE &&
         branch->getSuccessor(1) == &block && reads_field_of_list(comparison->getOperand(0), area);
}

}  // namespace

void drop_variadic_padding(Function& function) {
  for (IntrinsicInst* site : all_of_kind<IntrinsicInst>(function)) {
    const auto* padded =
        site->getIntrinsicID() == Intrinsic::ptrmask ? dyn_cast<GetElementPtrInst>(site->getArgOperand(0)) : nullptr;
    auto* area = padded != nullptr ? dyn_cast<LoadInst>(padded->getOperand(0)) : nullptr;
    if (area != nullptr && follows_test_of_registers(*site->getParent(), *area)) {
      replace(site, area);
    }
  }
}

}  // namespace cheri_jni::compiler
