// A callee must get exactly the arguments that it declares, or it would read what the host left in registers.
//
// A function's pointer is a number. Functions with like parameters are numbered together, so an indirect call is one
// range check and a look-up in a table of functions that have the call's own type.
#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/lower/lower.h"
#include "compiler/prepare/prepare.h"
#include "libcheri-jni/abi/sandbox_file.h"

namespace cheri_jni::compiler {
namespace {

// Pointers are spaced out because programs keep flags in their low bits.
constexpr unsigned kSpacingBits = 4;
constexpr std::uint64_t kFirstFunctionPointer = abi::kFunctionTag << abi::kTagShift;

// Calls `callee` with what fits of `arguments`, and zero for the rest. Null if `result` is void.
Value* call_converting(IRBuilder<>& builder, Function* callee, ArrayRef<Value*> arguments, Type* result) {
  const auto convert = [&](Value* value, Type* type) {
    Value* converted = value != nullptr ? convert_bits(builder, value, type) : nullptr;
    return converted != nullptr ? converted : Constant::getNullValue(type);
  };
  SmallVector<Value*> passed;
  for (Type* type : callee->getFunctionType()->params()) {
    passed.push_back(convert(passed.size() < arguments.size() ? arguments[passed.size()] : nullptr, type));
  }
  Value* value = builder.CreateCall(callee, passed);
  return result->isVoidTy() ? nullptr : convert(value, result);
}

// Equal for types that C programs may call one through the other: pointers count as words, and neither the result nor
// "..." counts.
std::string family_of(const FunctionType* type, bool was_variadic) {
  std::string family;
  raw_string_ostream stream(family);
  for (const Type* parameter : type->params().drop_back(was_variadic ? 1 : 0)) {
    stream << *(parameter->isPointerTy() ? Type::getInt64Ty(type->getContext()) : parameter) << ',';
  }
  return family;
}

// A result may be ignored, or read as another integer.
bool result_fits(Type* returned, Type* wanted) {
  return wanted->isVoidTy() || returned == wanted || (returned->isIntOrPtrTy() && wanted->isIntOrPtrTy());
}

class CallLowering {
 public:
  explicit CallLowering(Program& program) : program_(program), module_(*program.module) {}

  void run() {
    list_named_entries();
    number_functions();
    for (Function* function : definitions(module_)) {
      for (CallInst* site : all_of_kind<CallInst>(*function)) {
        lower_call(*site);
      }
    }
    for (Entry& entry : program_.entries) {
      entry.pointer = pointers_.lookup(entry.function);
      const bool is_constructor = (entry.flags & abi::Function::kConstructor) != 0;
      if (is_constructor && !entry.function->arg_empty()) {
        entry.function = adapter(entry.function, type_of_signature(module_.getContext(), "v"));
      }
      if (program_.can_long_jump) {
        entry.function = stopping_jumps(entry.function);
      }
    }
  }

 private:
  void list_named_entries() {
    if (GlobalVariable* list = module_.getGlobalVariable("llvm.global_ctors")) {
      std::multimap<std::uint64_t, Function*> by_priority;
      for (Value* element : list->getInitializer()->operand_values()) {
        if (auto* function = dyn_cast<Function>(cast<Constant>(element)->getAggregateElement(1))) {
          by_priority.emplace(cast<ConstantInt>(cast<Constant>(element)->getOperand(0))->getZExtValue(), function);
        }
      }
      for (const auto& [priority, function] : by_priority) {
        program_.entries.push_back({function->getName().str(), function, 0, abi::Function::kConstructor});
      }
      list->eraseFromParent();
    }
    for (const std::string& name : program_.exports) {
      GlobalValue* global = module_.getNamedValue(name);
      if (auto* function = dyn_cast_or_null<Function>(global != nullptr ? global->getAliaseeObject() : nullptr)) {
        program_.entries.push_back({name, function, 0, abi::Function::kExported});
      }
    }
    while (!module_.alias_empty()) {
      module_.alias_begin()->eraseFromParent();
    }
  }

  static bool is_address_use(const Use& use) {
    const auto* site = dyn_cast<CallInst>(use.getUser());
    return site == nullptr || !site->isCallee(&use);
  }

  void number_functions() {
    SmallPtrSet<Function*, 32> named;
    for (const Entry& entry : program_.entries) {
      named.insert(entry.function);
    }
    for (Function* function : definitions(module_)) {
      function->removeDeadConstantUsers();
      if (any_of(function->uses(), is_address_use)) {
        families_[family_of(function->getFunctionType(), function->hasFnAttribute(kVariadicMark))].push_back(function);
      }
    }
    std::uint64_t next = kFirstFunctionPointer;
    const auto number = [&](Function* function) { return pointers_[function] = next += 1U << kSpacingBits; };
    for (const auto& [family, functions] : families_) {
      for (Function* function : functions) {
        Constant* word = ConstantInt::get(Type::getInt64Ty(module_.getContext()), number(function));
        function->replaceUsesWithIf(ConstantExpr::getIntToPtr(word, function->getType()), is_address_use);
        if (!named.contains(function)) {
          program_.entries.push_back({function->getName().str(), function, 0, 0});
        }
      }
    }
    for (const Entry& entry : program_.entries) {
      if (!pointers_.contains(entry.function)) {
        number(entry.function);
      }
    }
  }

  void lower_call(CallInst& site) {
    IRBuilder<> builder(&site);
    const bool was_variadic = site.getAttributes().hasFnAttr(kVariadicMark);
    auto* callee = dyn_cast<Function>(site.getCalledOperand());
    if (callee == nullptr) {
      site.setCalledOperand(select_callee(builder, site, family_of(site.getFunctionType(), was_variadic)));
    } else if (callee->getFunctionType() != site.getFunctionType()) {
      // Old C does this through declarations that have no prototype.
      SmallVector<Value*> arguments(site.args());
      if (was_variadic && !callee->hasFnAttribute(kVariadicMark)) {
        arguments.pop_back();
      }
      replace(&site, call_converting(builder, callee, arguments, site.getType()));
    }
  }

  Value* select_callee(IRBuilder<>& builder, CallInst& site, const std::string& family) {
    Value* pointer = builder.CreatePtrToInt(site.getCalledOperand(), builder.getInt64Ty());
    const std::vector<Function*>& functions = families_[family];
    if (functions.empty()) {
      trap(builder, abi::Trap::kIndirectCall, {pointer});
      return adapter(nullptr, site.getFunctionType());
    }
    // Rotating makes a misaligned pointer a huge index.
    Value* distance = builder.CreateSub(pointer, builder.getInt64(pointers_[functions.front()]));
    Value* index = builder.CreateIntrinsic(Intrinsic::fshr, {pointer->getType()},
                                           {distance, distance, builder.getInt64(kSpacingBits)});
    trap_unless(builder, builder.CreateICmpULT(index, builder.getInt64(functions.size())), abi::Trap::kIndirectCall,
                {pointer});

    GlobalVariable*& table = tables_[{family, site.getFunctionType()}];
    if (table == nullptr) {
      const auto entries = to_vector(map_range(functions, [&](Function* function) -> Constant* {
        return function->getFunctionType() == site.getFunctionType() ? function
                                                                     : adapter(function, site.getFunctionType());
      }));
      Constant* contents = ConstantArray::get(ArrayType::get(builder.getPtrTy(), entries.size()), entries);
      table = new GlobalVariable(module_, contents->getType(), true, GlobalValue::PrivateLinkage, contents, "callees");
    }
    return call(builder, Primitive::kFunctionAt, {table, index});
  }

  // A function of `type` that calls `callee`, or traps if it cannot.
  Function* adapter(Function* callee, FunctionType* type) {
    Function* function = Function::Create(type, GlobalValue::InternalLinkage, kAdapterName, module_);
    IRBuilder<> builder(BasicBlock::Create(module_.getContext(), "", function));
    if (callee != nullptr && result_fits(callee->getReturnType(), type->getReturnType())) {
      builder.CreateRet(call_converting(builder, callee, SmallVector<Value*>(make_pointer_range(function->args())),
                                        type->getReturnType()));
    } else {
      trap(builder, abi::Trap::kIndirectCall, {builder.getInt64(pointers_.lookup(callee))});
      builder.CreateUnreachable();
    }
    return function;
  }

  // A jump cannot go on through the host's frames, but may through the function when C calls it.
  Function* stopping_jumps(Function* callee) {
    Function* function = callee;
    if (!callee->use_empty()) {
      function = adapter(callee, callee->getFunctionType());
    }
    for (ReturnInst* end : all_of_kind<ReturnInst>(*function)) {
      IRBuilder<> builder(end);
      stop_long_jumps(builder);
    }
    return function;
  }

  Program& program_;
  Module& module_;
  std::map<std::string, std::vector<Function*>> families_;
  DenseMap<const Function*, std::uint64_t> pointers_;
  std::map<std::pair<std::string, FunctionType*>, GlobalVariable*> tables_;
};

}  // namespace

void lower_calls(Program& program) { CallLowering(program).run(); }

}  // namespace cheri_jni::compiler
