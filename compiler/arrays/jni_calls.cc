#include "compiler/arrays/jni_calls.h"

#include <llvm/Analysis/ConstantFolding.h>

#include "compiler/ir/editing.h"

namespace cheri_jni::compiler {
namespace {

JniCall recognize(const CallInst& site, GlobalVariable& table) {
  if (!site.isIndirectCall() || site.arg_empty()) {
    return {};
  }
  const auto is_table = [&](const Value* each) { return match(each, m_Load(m_Specific(site.getArgOperand(0)))); };
  std::optional<APInt> slot;
  for (const Value* callee : sources_of(site.getCalledOperand())) {
    const auto* entry = dyn_cast<LoadInst>(callee);
    APInt offset(64, 0);
    if (entry == nullptr ||
        !all_of(sources_of(
                    entry->getPointerOperand()->stripAndAccumulateConstantOffsets(site.getDataLayout(), offset, true)),
                is_table) ||
        (slot && *slot != offset)) {
      return {};
    }
    slot = offset;
  }
  if (!slot) {
    return {};
  }
  Constant* found = ConstantFoldLoadFromConst(table.getInitializer(), table.getType(), *slot, site.getDataLayout());
  auto* function = dyn_cast_or_null<Function>(found);
  if (function == nullptr || function->getFunctionType() != site.getFunctionType()) {
    return {};
  }
  return {function, slot->getZExtValue() / sizeof(void*)};
}

}  // namespace

SmallVector<const Value*> sources_of(const Value* value) {
  SmallSetVector<const Value*, 4> seen;
  seen.insert(value);
  SmallVector<const Value*> sources;
  for (std::size_t index = 0; index < seen.size(); ++index) {
    if (const auto* choice = dyn_cast<PHINode>(seen[index])) {
      seen.insert(choice->value_op_begin(), choice->value_op_end());
    } else {
      sources.push_back(seen[index]);
    }
  }
  return sources;
}

JniCalls find_jni_calls(Function& function, GlobalVariable& table) {
  JniCalls calls;
  for (CallInst* site : all_of_kind<CallInst>(function)) {
    if (const JniCall call = recognize(*site, table); call.function != nullptr) {
      calls[site] = call;
    }
  }
  return calls;
}

}  // namespace cheri_jni::compiler
