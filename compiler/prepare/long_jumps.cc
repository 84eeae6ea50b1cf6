// A real longjmp would restore old registers beside new spill slots, pairing one object's bounds with another's
// address. So longjmp only notes where it is going, and each function on the way returns until the right one is
// reached.
//
// A jmp_buf holds two words: a number that identifies one call of a function, and which of its setjmps was used. They
// are only compared, so forging them can do no more than reach another setjmp of a function that is still running.
#include <llvm/IR/AttributeMask.h>

#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/prepare/prepare.h"

namespace cheri_jni::compiler {
namespace {

constexpr StringLiteral kSetters[] = {"setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp"};
constexpr StringLiteral kJumpers[] = {"longjmp", "_longjmp", "siglongjmp"};

// Indices into ThreadBlock::scratch. The value is non-zero exactly while a jump is under way.
enum ScratchWord : std::uint8_t { kJumpValue, kJumpFrame, kJumpSite };

Value* read_scratch(IRBuilder<>& builder, ScratchWord word) {
  return call(builder, Primitive::kReadScratch, {builder.getInt64(word)});
}

void write_scratch(IRBuilder<>& builder, ScratchWord word, Value* value) {
  call(builder, Primitive::kWriteScratch, {builder.getInt64(word), value});
}

Value* site_field(IRBuilder<>& builder, Value* buffer) { return builder.CreatePtrAdd(buffer, builder.getInt64(8)); }

Function* define_jumper(Module& module) {
  Function* jumper = Function::Create(type_of_signature(module.getContext(), "vpi"), GlobalValue::InternalLinkage,
                                      "longjmp.builtin", module);
  IRBuilder<> builder(BasicBlock::Create(module.getContext(), "", jumper));
  Type* word = builder.getInt64Ty();
  Value* buffer = jumper->getArg(0);
  write_scratch(builder, kJumpFrame, builder.CreateLoad(word, buffer));
  write_scratch(builder, kJumpSite, builder.CreateLoad(word, site_field(builder, buffer)));
  write_scratch(
      builder, kJumpValue,
      builder.CreateBinaryIntrinsic(Intrinsic::umax, builder.CreateZExt(jumper->getArg(1), word), builder.getInt64(1)));
  builder.CreateRetVoid();
  return jumper;
}

bool is_setter_call(const CallInst* site) {
  const auto* callee = dyn_cast<Function>(site->getCalledOperand());
  return callee != nullptr && callee->isDeclaration() && is_contained(kSetters, callee->getName()) &&
         site->arg_size() > 0 && site->getArgOperand(0)->getType()->isPointerTy() && site->getType()->isIntegerTy();
}

// The calls during which a jump may start.
SetVector<CallInst*> calls_that_may_jump(Module& module, Function* jumper) {
  SetVector<CallInst*> sites;
  SetVector<Function*> functions;
  functions.insert(jumper);
  const auto add = [&](CallInst* site) {
    sites.insert(site);
    functions.insert(site->getFunction());
  };
  bool through_pointers = false;
  for (std::size_t next = 0; next < functions.size(); ++next) {
    for (Use& use : functions[next]->uses()) {
      auto* site = dyn_cast<CallInst>(use.getUser());
      if (site != nullptr && site->isCallee(&use)) {
        add(site);
      } else if (!std::exchange(through_pointers, true)) {
        for (Function& function : module) {
          for (CallInst* other : all_of_kind<CallInst>(function)) {
            if (!other->isInlineAsm() && !isa<Function>(other->getCalledOperand())) {
              add(other);
            }
          }
        }
      }
    }
  }
  return sites;
}

// The new edges bypass definitions, so every value goes to memory first. The optimiser brings them back.
void demote_values(Function& function) {
  for (PHINode* phi : all_of_kind<PHINode>(function)) {
    DemotePHIToStack(phi);
  }
  for (Instruction* instruction : all_of_kind(function)) {
    const auto* local = dyn_cast<AllocaInst>(instruction);
    if (instruction->isLifetimeStartOrEnd()) {
      instruction->eraseFromParent();
    } else if (!instruction->use_empty() && (local == nullptr || !local->isStaticAlloca())) {
      DemoteRegToStack(*instruction);
    }
  }
}

// Makes each setjmp a target of a switch, which `landing` reaches if the jump is meant for this call of the function.
void receive_jumps(Function& function, ArrayRef<CallInst*> setters, BasicBlock* landing, BasicBlock* onward) {
  LLVMContext& context = function.getContext();
  IRBuilder<> builder(&function.getEntryBlock(), function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  Value* frame = call(builder, Primitive::kFreshNumber);
  BasicBlock* arrival = BasicBlock::Create(context, "", &function);
  builder.SetInsertPoint(landing);
  builder.CreateCondBr(builder.CreateICmpEQ(read_scratch(builder, kJumpFrame), frame), arrival, onward);
  builder.SetInsertPoint(arrival);
  Value* value = read_scratch(builder, kJumpValue);
  SwitchInst* choice = builder.CreateSwitch(read_scratch(builder, kJumpSite), onward);

  for (CallInst* setter : setters) {
    ConstantInt* site = builder.getInt64(choice->getNumCases());
    builder.SetInsertPoint(setter);
    builder.CreateStore(frame, setter->getArgOperand(0));
    builder.CreateStore(site, site_field(builder, setter->getArgOperand(0)));
    BasicBlock* direct = setter->getParent();
    BasicBlock* after = direct->splitBasicBlock(setter);
    BasicBlock* again = BasicBlock::Create(context, "", &function);
    choice->addCase(site, again);
    builder.SetInsertPoint(again);
    write_scratch(builder, kJumpValue, builder.getInt64(0));
    Value* narrowed = builder.CreateZExtOrTrunc(value, setter->getType());
    builder.CreateBr(after);
    builder.SetInsertPoint(setter);
    PHINode* result = builder.CreatePHI(setter->getType(), 2);
    result->addIncoming(Constant::getNullValue(setter->getType()), direct);
    result->addIncoming(narrowed, again);
    replace(setter, result);
  }
}

void lower_jumps_in(Function& function, const SetVector<CallInst*>& jumping) {
  std::vector<CallInst*> sites = all_of_kind<CallInst>(function);
  const auto setters = to_vector(make_filter_range(sites, is_setter_call));
  erase_if(sites, [&](CallInst* site) { return !jumping.contains(site); });
  if (sites.empty() && setters.empty()) {
    return;
  }
  if (!setters.empty()) {
    demote_values(function);
  }
  // What was known of the function is no longer true: it may return zero, and it touches the scratch words.
  const auto forget = [](auto& target) {
    target.setAttributes(
        target.getAttributes().removeRetAttributes(target.getContext(), AttributeMask()
                                                                            .addAttribute(Attribute::NonNull)
                                                                            .addAttribute(Attribute::Dereferenceable)
                                                                            .addAttribute(Attribute::Range)));
    target.removeFnAttr(Attribute::NoReturn);
    target.removeFnAttr(Attribute::Memory);
  };
  forget(function);
  LLVMContext& context = function.getContext();
  BasicBlock* onward = BasicBlock::Create(context, "", &function);
  IRBuilder<> builder(onward);
  return_zero(builder);
  BasicBlock* landing = setters.empty() ? onward : BasicBlock::Create(context, "", &function);
  for (CallInst* site : sites) {
    forget(*site);
    site->setTailCall(false);
    BasicBlock* block = site->getParent();
    BasicBlock* next = block->splitBasicBlock(site->getNextNode());
    block->getTerminator()->eraseFromParent();
    builder.SetInsertPoint(block);
    builder.CreateCondBr(builder.CreateIsNull(read_scratch(builder, kJumpValue)), next, landing,
                         MDBuilder(context).createLikelyBranchWeights());
  }
  if (!setters.empty()) {
    receive_jumps(function, setters, landing, onward);
  }
}

}  // namespace

bool is_jump_routine(StringRef name) { return is_contained(kSetters, name) || is_contained(kJumpers, name); }

bool lower_long_jumps(Module& module) {
  if (none_of(module,
              [](Function& function) { return function.isDeclaration() && is_jump_routine(function.getName()); })) {
    return false;
  }
  Function* jumper = define_jumper(module);
  for (const StringRef name : kJumpers) {
    if (Function* declared = module.getFunction(name); declared != nullptr && declared->isDeclaration()) {
      declared->replaceAllUsesWith(jumper);
      declared->eraseFromParent();
    }
  }
  const SetVector<CallInst*> jumping = calls_that_may_jump(module, jumper);
  for (Function* function : definitions(module)) {
    lower_jumps_in(*function, jumping);
  }
  return !jumping.empty();
}

void stop_long_jumps(IRBuilder<>& builder) {
  trap_unless(builder, builder.CreateIsNull(read_scratch(builder, kJumpValue)), abi::Trap::kBadJump);
}

}  // namespace cheri_jni::compiler
