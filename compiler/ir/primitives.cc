#include "compiler/ir/primitives.h"

#include "compiler/ir/editing.h"

namespace cheri_jni::compiler {
namespace {

enum class Effect : std::uint8_t { kNothing, kReadsSlots, kReadsArguments, kPrivateState, kEnds, kAnything };

struct Description {
  StringLiteral name;
  StringLiteral signature;
  Effect effect;
};

// In the order of Primitive.
constexpr Description kDescriptions[] = {
    {"cheri.host_call", "wwwwwww", Effect::kAnything},
    {"cheri.trap", "viwww", Effect::kEnds},
    {"cheri.decode", "sp", Effect::kReadsSlots},
    {"cheri.global", "ap", Effect::kNothing},
    {"cheri.local", "aw", Effect::kAnything},
    {"cheri.publish", "pa", Effect::kAnything},
    {"cheri.allocate", "pw", Effect::kAnything},
    {"cheri.mark", "w", Effect::kReadsSlots},
    {"cheri.release", "vw", Effect::kAnything},
    {"cheri.function_at", "ppw", Effect::kNothing},
    {"cheri.compare_bytes", "iaaw", Effect::kReadsArguments},
    {"cheri.find_byte", "waiw", Effect::kReadsArguments},
    {"cheri.read_scratch", "ww", Effect::kReadsSlots},
    {"cheri.write_scratch", "vww", Effect::kPrivateState},
    {"cheri.fresh_number", "w", Effect::kPrivateState},
    {"cheri.compare_unchecked", "ippw", Effect::kReadsArguments},
    {"cheri.find_unchecked", "wpiw", Effect::kReadsArguments},
    {"cheri.readable", "wp", Effect::kReadsSlots},
    {"cheri.conceal", "pp", Effect::kNothing},
    {"cheri.probe", "bpww", Effect::kReadsSlots},
    {"cheri.probed", "pp", Effect::kNothing},
};
static_assert(std::size(kDescriptions) == static_cast<std::size_t>(Primitive::kNone));

Type* type_of_letter(LLVMContext& context, char letter) {
  Type* word = Type::getInt64Ty(context);
  Type* address = PointerType::get(context, kRealAddressSpace);
  switch (letter) {
    case 'b':
      return Type::getInt1Ty(context);
    case 'i':
      return Type::getInt32Ty(context);
    case 'w':
      return word;
    case 'p':
      return PointerType::get(context, 0);
    case 'a':
      return address;
    case 's':
      return StructType::get(word, address, word, word, word, word);
    default:
      return Type::getVoidTy(context);
  }
}

void describe_effect(Function& function, Effect effect) {
  function.setDoesNotThrow();
  switch (effect) {
    case Effect::kNothing:
      function.setDoesNotAccessMemory();
      break;
    case Effect::kReadsSlots:
      function.setMemoryEffects(MemoryEffects::inaccessibleMemOnly(ModRefInfo::Ref));
      break;
    case Effect::kReadsArguments:
      function.setMemoryEffects(MemoryEffects::argMemOnly(ModRefInfo::Ref));
      break;
    case Effect::kPrivateState:
      function.setMemoryEffects(MemoryEffects::inaccessibleMemOnly());
      break;
    case Effect::kEnds:
      function.setDoesNotReturn();
      function.addFnAttr(Attribute::Cold);
      function.addFnAttr(Attribute::NoMerge);  // Each trap keeps its own source line.
      function.setMemoryEffects(MemoryEffects::readOnly() | MemoryEffects::inaccessibleMemOnly());
      return;
    case Effect::kAnything:
      function.addFnAttr(Attribute::NoMerge);  // A host call's operation stays a constant.
      return;
  }
  function.setWillReturn();
}

CallInst* call_with_words(IRBuilder<>& builder, Primitive primitive, Value* first, ArrayRef<Value*> words) {
  SmallVector<Value*> arguments = {first};
  for (Value* word : words) {
    arguments.push_back(builder.CreateBitOrPointerCast(word, builder.getInt64Ty()));
  }
  arguments.resize(kDescriptions[static_cast<std::size_t>(primitive)].signature.size() - 1, builder.getInt64(0));
  return call(builder, primitive, arguments);
}

}  // namespace

FunctionType* type_of_signature(LLVMContext& context, StringRef signature) {
  const auto types = to_vector(map_range(signature, [&](char letter) { return type_of_letter(context, letter); }));
  return FunctionType::get(types.front(), ArrayRef(types).drop_front(), false);
}

Function* declaration(Module& module, Primitive primitive) {
  const Description& description = kDescriptions[static_cast<std::size_t>(primitive)];
  if (Function* existing = module.getFunction(description.name)) {
    return existing;
  }
  Function* function = Function::Create(type_of_signature(module.getContext(), description.signature),
                                        GlobalValue::ExternalLinkage, description.name, module);
  describe_effect(*function, description.effect);
  return function;
}

Primitive primitive_of(const Value* call_or_function) {
  const auto* site = dyn_cast<CallInst>(call_or_function);
  const Function* function = site != nullptr ? site->getCalledFunction() : dyn_cast<Function>(call_or_function);
  if (function == nullptr || !function->isDeclaration()) {
    return Primitive::kNone;
  }
  const StringRef name = function->getName();
  const auto* found = find_if(kDescriptions, [&](const Description& description) { return description.name == name; });
  return static_cast<Primitive>(found - std::begin(kDescriptions));
}

CallInst* call(IRBuilder<>& builder, Primitive primitive, ArrayRef<Value*> arguments) {
  return builder.CreateCall(declaration(*builder.GetInsertBlock()->getModule(), primitive), arguments);
}

CallInst* call_host(IRBuilder<>& builder, std::uint64_t operation, ArrayRef<Value*> words) {
  return call_with_words(builder, Primitive::kHostCall, builder.getInt64(operation), words);
}

CallInst* trap(IRBuilder<>& builder, abi::Trap reason, ArrayRef<Value*> words) {
  return call_with_words(builder, Primitive::kTrap, builder.getInt32(static_cast<std::uint32_t>(reason)), words);
}

void trap_unless(IRBuilder<>& builder, Value* holds, abi::Trap reason, ArrayRef<Value*> words) {
  if (!match(holds, m_One())) {
    IRBuilder<> cold(leave_unless(builder, holds));
    trap(cold, reason, words);
  }
}

bool implies(abi::Permission held, abi::Permission needed) {
  return held == needed || needed == abi::Permission::kLoad || held == abi::Permission::kStorePointer;
}

}  // namespace cheri_jni::compiler
