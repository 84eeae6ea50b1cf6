#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "compiler/ir/editing.h"
#include "compiler/prepare/prepare.h"

namespace cheri_jni::compiler {

void register_destructors(Module& module) {
  GlobalVariable* list = module.getGlobalVariable("llvm.global_dtors");
  if (list == nullptr) {
    return;
  }
  LLVMContext& context = module.getContext();
  const FunctionCallee add =
      module.getOrInsertFunction("__cheri_jni_add_destructor", Type::getInt32Ty(context), PointerType::get(context, 0));
  // Constructors run by rising priority and what they register in reverse, which is the order that destructors want.
  for (const Value* operand : list->getInitializer()->operand_values()) {
    const auto* entry = cast<Constant>(operand);
    Function* registration = Function::Create(FunctionType::get(Type::getVoidTy(context), false),
                                              GlobalValue::InternalLinkage, "register_destructor", module);
    IRBuilder<> builder(BasicBlock::Create(context, "", registration));
    builder.CreateCall(add, {entry->getAggregateElement(1)});
    builder.CreateRetVoid();
    appendToGlobalCtors(module, registration,
                        static_cast<int>(cast<ConstantInt>(entry->getOperand(0))->getZExtValue()));
  }
  list->eraseFromParent();
}

}  // namespace cheri_jni::compiler
