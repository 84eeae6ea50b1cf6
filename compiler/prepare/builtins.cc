// These bodies work on the sandbox's pointers, and are checked like any other code.
#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/prepare/prepare.h"

namespace cheri_jni::compiler {
namespace {

using Arguments = ArrayRef<Value*>;

Value* copy_body(IRBuilder<>& builder, Arguments arguments) {
  builder.CreateMemCpy(arguments[0], Align(), arguments[1], Align(), arguments[2]);
  return arguments[0];
}

Value* move_body(IRBuilder<>& builder, Arguments arguments) {
  builder.CreateMemMove(arguments[0], Align(), arguments[1], Align(), arguments[2]);
  return arguments[0];
}

Value* fill_body(IRBuilder<>& builder, Arguments arguments) {
  builder.CreateMemSet(arguments[0], builder.CreateTrunc(arguments[1], builder.getInt8Ty()), arguments[2], Align());
  return arguments[0];
}

// C lets the count exceed the object if there is a match inside it.
Value* find_body(IRBuilder<>& builder, Arguments arguments) {
  Value* count = arguments[2];
  Value* searched =
      builder.CreateBinaryIntrinsic(Intrinsic::umin, count, call(builder, Primitive::kReadable, arguments[0]));
  Value* index = call(builder, Primitive::kFindUnchecked, {arguments[0], arguments[1], searched});
  Value* match = builder.CreatePtrAdd(arguments[0], index);
  Value* found = builder.CreateICmpNE(index, searched);
  Instruction* next = &*builder.GetInsertPoint();
  IRBuilder<> overrun(
      SplitBlockAndInsertIfElse(builder.CreateOr(found, builder.CreateICmpEQ(searched, count)), next, false));
  overrun.CreateLoad(builder.getInt8Ty(), match, /*isVolatile=*/true);
  builder.SetInsertPoint(next);
  return builder.CreateSelect(found, match, Constant::getNullValue(match->getType()));
}

template <Primitive kPrimitive>
Value* primitive_body(IRBuilder<>& builder, Arguments arguments) {
  return call(builder, kPrimitive, arguments);
}

struct Builtin {
  StringLiteral name;
  StringLiteral signature;
  Value* (*body)(IRBuilder<>&, Arguments);
};

constexpr Builtin kBuiltins[] = {
    {"memcpy", "pppw", copy_body},
    {"memmove", "pppw", move_body},
    {"memset", "ppiw", fill_body},
    {"memcmp", "ippw", primitive_body<Primitive::kCompareUnchecked>},
    {"bcmp", "ippw", primitive_body<Primitive::kCompareUnchecked>},
    {"memchr", "ppiw", find_body},
    {"__cheri_jni_readable", "wp", primitive_body<Primitive::kReadable>},
    {"__cheri_jni_host_call", "wwwwwww", primitive_body<Primitive::kHostCall>},
};

}  // namespace

bool is_builtin(StringRef name) {
  return any_of(kBuiltins, [&](const Builtin& builtin) { return builtin.name == name; });
}

void deny_that_variables_are_constant(Function& function) {
  for (IntrinsicInst* site : all_of_kind<IntrinsicInst>(function)) {
    const auto* load =
        site->getIntrinsicID() == Intrinsic::is_constant ? dyn_cast<LoadInst>(site->getArgOperand(0)) : nullptr;
    const auto* global =
        load != nullptr ? dyn_cast<GlobalVariable>(getUnderlyingObject(load->getPointerOperand())) : nullptr;
    if (global != nullptr && !global->isConstant() && !global->hasLocalLinkage()) {
      replace(site, ConstantInt::getFalse(site->getContext()));
    }
  }
}

void define_builtins(Module& module) {
  for (const Builtin& builtin : kBuiltins) {
    Function* declared = module.getFunction(builtin.name);
    if (declared == nullptr) {
      continue;
    }
    // The name is given up either way, so that LLVM does not take the function for the C library's.
    declared->setName(builtin.name + ".own");
    if (!declared->isDeclaration()) {
      continue;
    }
    Function* function = Function::Create(type_of_signature(module.getContext(), builtin.signature),
                                          GlobalValue::InternalLinkage, builtin.name + ".builtin", module);
    function->addFnAttr(Attribute::AlwaysInline);
    IRBuilder<> builder(BasicBlock::Create(module.getContext(), "", function));
    ReturnInst* end = builder.CreateRet(Constant::getNullValue(function->getReturnType()));
    builder.SetInsertPoint(end);
    end->setOperand(0, builtin.body(builder, SmallVector<Value*>(make_pointer_range(function->args()))));
    declared->replaceAllUsesWith(function);
    declared->eraseFromParent();
  }
}

}  // namespace cheri_jni::compiler
