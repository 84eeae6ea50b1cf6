#include "compiler/ir/editing.h"

#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Support/FileSystem.h>

namespace cheri_jni::compiler {
namespace {

std::string place_in(const DIScope& scope, unsigned line) {
  SmallString<128> path = scope.getFilename();
  if (!sys::fs::exists(path)) {
    sys::fs::make_absolute(scope.getDirectory(), path);
  }
  return (path + ":" + Twine(line)).str();
}

}  // namespace

std::string place_of(const Instruction& instruction) {
  const DILocation* location = instruction.getDebugLoc();
  // An intrinsic in one of clang's headers is better shown by the line that used it.
  while (location != nullptr && location->getInlinedAt() != nullptr && location->getFilename().ends_with("intrin.h")) {
    location = location->getInlinedAt();
  }
  if (location == nullptr || location->getLine() == 0) {
    return place_of(*instruction.getFunction());
  }
  return place_in(*location->getScope(), location->getLine());
}

std::string place_of(const GlobalValue& global) {
  if (const auto* function = dyn_cast<Function>(&global); function != nullptr && function->getSubprogram() != nullptr) {
    return place_in(*function->getSubprogram(), function->getSubprogram()->getLine());
  }
  for (const User* user : global.users()) {
    if (const auto* instruction = dyn_cast<Instruction>(user); instruction != nullptr && instruction->getDebugLoc()) {
      if (instruction->getFunction() != &global) {
        return place_of(*instruction);
      }
    }
  }
  return global.getParent()->getSourceFileName();
}

void fail(const Twine& message) { throw CompileError(message.str()); }

void refuse(const std::string& place, const Twine& what) {
  fail(place + ": a capability sandbox cannot contain " + what +
       ". To keep it, build an ordinary shared library and run that in a process sandbox.");
}

std::vector<Function*> definitions(Module& module) {
  std::vector<Function*> found;
  for (Function& function : module) {
    if (!function.isDeclaration()) {
      found.push_back(&function);
    }
  }
  return found;
}

void replace(Instruction* instruction, Value* replacement) {
  if (!instruction->getType()->isVoidTy()) {
    instruction->replaceAllUsesWith(replacement);
  }
  instruction->eraseFromParent();
}

Instruction* leave_unless(IRBuilder<>& builder, Value* holds) {
  Instruction* next = &*builder.GetInsertPoint();
  const DebugLoc location = builder.getCurrentDebugLocation();
  Instruction* end = SplitBlockAndInsertIfElse(holds, next, /*Unreachable=*/true,
                                               MDBuilder(builder.getContext()).createLikelyBranchWeights());
  end->setDebugLoc(location);
  builder.SetInsertPoint(next);
  builder.SetCurrentDebugLocation(location);
  return end;
}

void return_zero(IRBuilder<>& builder) {
  Type* type = builder.getCurrentFunctionReturnType();
  if (type->isVoidTy()) {
    builder.CreateRetVoid();
  } else {
    builder.CreateRet(Constant::getNullValue(type));
  }
}

Value* convert_bits(IRBuilder<>& builder, Value* value, Type* type) {
  if (value->getType() == type) {
    return value;
  }
  const auto has_bits = [](const Type* other) { return other->isPointerTy() || other->getPrimitiveSizeInBits() != 0; };
  if (!has_bits(value->getType()) || !has_bits(type)) {
    return nullptr;
  }
  const auto integer_like = [&](Type* other) {
    return builder.getIntNTy(builder.GetInsertBlock()->getDataLayout().getTypeSizeInBits(other));
  };
  value = builder.CreateBitOrPointerCast(value, integer_like(value->getType()));
  return builder.CreateBitOrPointerCast(builder.CreateZExtOrTrunc(value, integer_like(type)), type);
}

void remove_dead_code(Function& function) {
  SetVector<Instruction*> live;
  for (Instruction& instruction : instructions(function)) {
    if (!wouldInstructionBeTriviallyDead(&instruction)) {
      live.insert(&instruction);
    }
  }
  for (std::size_t next = 0; next < live.size(); ++next) {
    for (Value* operand : live[next]->operands()) {
      if (auto* instruction = dyn_cast<Instruction>(operand)) {
        live.insert(instruction);
      }
    }
  }
  std::vector<Instruction*> dead = all_of_kind(function);
  erase_if(dead, [&](Instruction* instruction) { return live.contains(instruction); });
  for (Instruction* instruction : dead) {
    instruction->dropAllReferences();
  }
  for (Instruction* instruction : dead) {
    instruction->eraseFromParent();
  }
}

std::vector<Use*> uses_in_code(Constant& constant) {
  convertUsersOfConstantsToInstructions({&constant});
  std::vector<Use*> uses;
  for (Use& use : constant.uses()) {
    if (isa<Instruction>(use.getUser())) {
      uses.push_back(&use);
    }
  }
  return uses;
}

Instruction* point_of(const Use& use) {
  auto* phi = dyn_cast<PHINode>(use.getUser());
  return phi != nullptr ? phi->getIncomingBlock(use)->getTerminator() : cast<Instruction>(use.getUser());
}

}  // namespace cheri_jni::compiler
