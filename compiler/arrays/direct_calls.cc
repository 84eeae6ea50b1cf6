// (*env)->name(env, ...) would read two slots and a table of callees. But the sandbox has one JNIEnv, which is
// constant, so a comparison with that says which function it is. A call that only looks like one of JNI's fails the
// comparison, and is made as written.
#include "compiler/arrays/direct_calls.h"

#include "compiler/arrays/array_uses.h"
#include "compiler/arrays/jni_calls.h"
#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "libcheri-jni/abi/operations.h"

namespace cheri_jni::compiler {
namespace {

// The instructions that lead from the JNIEnv to the callee, last first. Empty unless they can wait until the call.
SmallVector<Instruction*, 3> movable_look_up(CallInst& site) {
  SmallVector<Instruction*, 3> steps;
  for (Value* value = site.getCalledOperand(); value != site.getArgOperand(0); value = steps.back()->getOperand(0)) {
    auto* step = dyn_cast<Instruction>(value);
    if (step == nullptr || !isa<LoadInst, GetElementPtrInst>(step) || !step->hasOneUse() ||
        step->getParent() != site.getParent()) {
      return {};
    }
    steps.push_back(step);
  }
  const auto may_write = [](const Instruction& between) { return between.mayWriteToMemory(); };
  if (!steps.empty() && any_of(make_range(steps.back()->getIterator(), site.getIterator()), may_write)) {
    steps.clear();
  }
  return steps;
}

Value* call_with_claim(IRBuilder<>& builder, const CallInst& site, const JniCall& call, abi::ArrayUse use) {
  Value* word = call_host(builder, CHERI_JNI_ENV_FUNCTION + call.index,
                          {site.getArgOperand(1), site.getArgOperand(2), builder.getInt64(static_cast<unsigned>(use))});
  return builder.CreateIntToPtr(word, site.getType());
}

void call_directly(CallInst& site, const JniCall& call, abi::ArrayUse use, GlobalVariable& environment) {
  const SmallVector<Instruction*, 3> look_up = movable_look_up(site);
  if (look_up.empty() && use == abi::ArrayUse::kUnknown) {
    return;
  }
  IRBuilder<> builder(&site);
  Value* is_jni = look_up.empty() ? builder.CreateICmpEQ(site.getCalledOperand(), call.function)
                                  : builder.CreateICmpEQ(site.getArgOperand(0), &environment);
  Instruction* if_jni = nullptr;
  Instruction* otherwise = nullptr;
  SplitBlockAndInsertIfThenElse(is_jni, &site, &if_jni, &otherwise,
                                MDBuilder(site.getContext()).createLikelyBranchWeights());
  builder.SetInsertPoint(if_jni);
  builder.SetCurrentDebugLocation(site.getDebugLoc());
  Value* direct = nullptr;
  if (use != abi::ArrayUse::kUnknown) {
    direct = call_with_claim(builder, site, call, use);
  } else {
    direct = builder.Insert(site.clone());
    cast<CallInst>(direct)->setCalledFunction(call.function);
  }
  if (!site.use_empty()) {
    PHINode* result = IRBuilder<>(&site).CreatePHI(site.getType(), 2);
    site.replaceAllUsesWith(result);
    result->addIncoming(direct, if_jni->getParent());
    result->addIncoming(&site, otherwise->getParent());
  }
  for (Instruction* step : reverse(look_up)) {
    step->moveBefore(otherwise);
  }
  site.moveBefore(otherwise);
}

}  // namespace

void call_jni_directly(Module& module) {
  GlobalVariable* environment = module.getGlobalVariable("cheri_jni_environment");
  auto* table = environment != nullptr && environment->isConstant() && environment->hasInitializer()
                    ? dyn_cast<GlobalVariable>(environment->getInitializer())
                    : nullptr;
  if (table == nullptr || !table->isConstant() || !table->hasInitializer()) {
    return;
  }
  // All is analysed first, since the analysis of one function looks into others.
  JniCalls calls;
  ArrayUses uses;
  for (Function* function : definitions(module)) {
    const JniCalls own = find_jni_calls(*function, *table);
    for_each(own, [&](const auto& entry) { calls.insert(entry); });
    for_each(find_array_uses(*function, own), [&](const auto& entry) { uses.insert(entry); });
  }
  for (Function* function : definitions(module)) {
    for (CallInst* site : all_of_kind<CallInst>(*function)) {
      if (const JniCall call = calls.lookup(site); call.function != nullptr) {
        call_directly(*site, call, uses.lookup(site), *environment);
      }
    }
  }
}

}  // namespace cheri_jni::compiler
