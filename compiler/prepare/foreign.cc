// The foreign-function API describes a call as the System V convention makes it, in a cheri_jni_call_frame. This writes
// the thunks between such a frame and each type of function, in both directions. They are ordinary code, and are
// checked like the rest. sandbox-classes/jni/foreign_capability.c uses them.
#include "libcheri-jni/abi/foreign.h"

#include "compiler/ir/editing.h"
#include "compiler/ir/program.h"
#include "compiler/prepare/prepare.h"
#include "libcheri-jni/abi/pointer.h"

namespace cheri_jni::compiler {
namespace {

static_assert(CHERI_JNI_FIRST_CAPABILITY_STUB >> abi::kTagShift == abi::kFunctionTag);

constexpr std::uint64_t kFrameWord = sizeof(std::uint64_t);

bool goes_in_integer(const Type* type) {
  return type->isPointerTy() || (type->isIntegerTy() && type->getIntegerBitWidth() <= 64);
}

bool goes_in_float(const Type* type) {
  return type->isFloatTy() || type->isDoubleTy() || (type->isVectorTy() && type->getPrimitiveSizeInBits() == 64);
}

// A type of function, and where a frame has its arguments and its result. Clang has split small structures already.
struct Shape {
  struct Place {
    bool is_on_stack;
    std::uint64_t offset;
    std::uint64_t copied_size;  // Of a structure that the parameter points to.
  };

  // Nothing if Java has no layout for one of its types.
  static std::optional<Shape> of(FunctionType* type, const AttributeList& given, const DataLayout& layout) {
    Shape shape{type, {}, {}, {}, 0};
    std::uint64_t integer = offsetof(cheri_jni_call_frame, integers);
    std::uint64_t floating = offsetof(cheri_jni_call_frame, floats);
    for (const auto [index, parameter] : enumerate(type->params())) {
      for (const Attribute::AttrKind kind : {Attribute::ByVal, Attribute::SExt, Attribute::ZExt}) {
        if (given.hasParamAttr(index, kind)) {
          shape.attributes = shape.attributes.addParamAttribute(type->getContext(), static_cast<unsigned>(index),
                                                                given.getParamAttr(index, kind));
        }
      }
      if (!goes_in_integer(parameter) && !goes_in_float(parameter)) {
        return std::nullopt;
      }
      Type* copied = given.getParamByValType(index);
      const std::uint64_t size = copied != nullptr ? layout.getTypeAllocSize(copied).getFixedValue() : 0;
      std::uint64_t& next = goes_in_integer(parameter) ? integer : floating;
      if (copied == nullptr && next < (goes_in_integer(parameter) ? offsetof(cheri_jni_call_frame, floats)
                                                                  : offsetof(cheri_jni_call_frame, stack))) {
        shape.parameters.push_back({false, std::exchange(next, next + kFrameWord), 0});
      } else {
        shape.parameters.push_back({true, shape.stack_size, size});
        shape.stack_size += alignTo(std::max(size, kFrameWord), kFrameWord);
      }
    }
    integer = offsetof(cheri_jni_call_frame, results);
    floating = integer + kFrameWord;
    for (Type* part : shape.result_parts()) {
      std::uint64_t& next = goes_in_integer(part) ? integer : floating;
      if ((!goes_in_integer(part) && !goes_in_float(part)) || shape.results.size() == 2) {
        return std::nullopt;
      }
      shape.results.push_back(std::exchange(next, next + 2 * kFrameWord));
    }
    return shape;
  }

  [[nodiscard]] SmallVector<Type*> result_parts() const {
    Type* result = type->getReturnType();
    return result->isVoidTy()     ? SmallVector<Type*>()
           : result->isStructTy() ? SmallVector<Type*>(result->subtypes())
                                  : SmallVector<Type*>{result};
  }

  FunctionType* type;
  AttributeList attributes;
  std::vector<Place> parameters;
  std::vector<std::uint64_t> results;
  std::uint64_t stack_size;
};

class Thunks {
 public:
  explicit Thunks(Module& module) : module_(module), builder_(module.getContext()) {}

  // Takes a function of that shape and a frame.
  Function* downcall(const Shape& shape) {
    Function*& thunk = downcalls_[{shape.type, shape.attributes.getRawPointer()}];
    if (thunk != nullptr) {
      return thunk;
    }
    thunk = begin(FunctionType::get(builder_.getVoidTy(), {builder_.getPtrTy(), builder_.getPtrTy()}, false));
    Value* frame = thunk->getArg(1);
    Value* stack = builder_.CreateLoad(builder_.getPtrTy(), at(frame, offsetof(cheri_jni_call_frame, stack)));
    SmallVector<Type*> types(shape.type->params());
    SmallVector<Value*> arguments;
    for (const auto [place, type] : zip(shape.parameters, types)) {
      Value* address = at(place.is_on_stack ? stack : frame, place.offset);
      arguments.push_back(place.copied_size != 0 ? address : load(address, type));
    }
    // Java has put all of the variadic arguments on the stack, which is just the buffer that lower_arguments expects.
    if (shape.type->isVarArg()) {
      types.push_back(builder_.getPtrTy());
      arguments.push_back(at(stack, shape.stack_size));
    }
    CallInst* result =
        builder_.CreateCall(FunctionType::get(shape.type->getReturnType(), types, false), thunk->getArg(0), arguments);
    result->setAttributes(shape.attributes);
    if (shape.type->isVarArg()) {
      result->addFnAttr(Attribute::get(module_.getContext(), kVariadicMark));
    }
    for (const auto [index, offset] : enumerate(shape.results)) {
      store(at(frame, offset), result->getType()->isStructTy() ? builder_.CreateExtractValue(result, index) : result);
    }
    builder_.CreateRetVoid();
    return thunk;
  }

  // Takes a stub's number, and then that shape's arguments.
  Function* upcall(const Shape& shape) {
    Function*& thunk = upcalls_[{shape.type, shape.attributes.getRawPointer()}];
    if (thunk != nullptr) {
      return thunk;
    }
    SmallVector<Type*> types{builder_.getInt64Ty()};
    append_range(types, shape.type->params());
    thunk = begin(FunctionType::get(shape.type->getReturnType(), types, false));
    thunk->addFnAttr(Attribute::NoInline);
    Value* frame = new_words(sizeof(cheri_jni_call_frame));
    Value* stack = new_words(std::max(shape.stack_size, kFrameWord));
    builder_.CreateStore(stack, at(frame, offsetof(cheri_jni_call_frame, stack)));
    for (const auto [place, argument] : zip(shape.parameters, drop_begin(thunk->args()))) {
      Value* address = at(place.is_on_stack ? stack : frame, place.offset);
      if (place.copied_size != 0) {
        builder_.CreateMemCpy(address, Align(), &argument, Align(), place.copied_size);
      } else {
        store(address, &argument);
      }
    }
    builder_.CreateCall(module_.getFunction("__cheri_jni_upcall"), {thunk->getArg(0), frame});
    Type* type = shape.type->getReturnType();
    Value* result = type->isVoidTy() ? nullptr : Constant::getNullValue(type);
    for (const auto [index, part] : enumerate(shape.result_parts())) {
      Value* value = load(at(frame, shape.results[index]), part);
      result = type->isStructTy() ? builder_.CreateInsertValue(result, value, index) : value;
    }
    result != nullptr ? builder_.CreateRet(result) : builder_.CreateRetVoid();
    return thunk;
  }

 private:
  Function* begin(FunctionType* type) {
    Function* function = Function::Create(type, GlobalValue::InternalLinkage, kAdapterName, module_);
    builder_.SetInsertPoint(BasicBlock::Create(module_.getContext(), "", function));
    return function;
  }

  Value* new_words(std::uint64_t size) {
    Value* words = builder_.CreateAlloca(ArrayType::get(builder_.getInt64Ty(), size / kFrameWord));
    builder_.CreateMemSet(words, builder_.getInt8(0), size, Align());
    return words;
  }

  Value* at(Value* base, std::uint64_t offset) { return builder_.CreatePtrAdd(base, builder_.getInt64(offset)); }

  Value* load(Value* address, Type* type) {
    return convert_bits(builder_, builder_.CreateLoad(type->isPointerTy() ? type : builder_.getInt64Ty(), address),
                        type);
  }

  void store(Value* address, Value* value) {
    builder_.CreateStore(value->getType()->isPointerTy() ? value : convert_bits(builder_, value, builder_.getInt64Ty()),
                         address);
  }

  Module& module_;
  IRBuilder<> builder_;
  std::map<std::pair<FunctionType*, void*>, Function*> downcalls_;
  std::map<std::pair<FunctionType*, void*>, Function*> upcalls_;
};

// The function pointer may be one of Java's stubs.
void allow_upcall(CallInst& site, Thunks& thunks) {
  const std::optional<Shape> shape = Shape::of(site.getFunctionType(), site.getAttributes(), site.getDataLayout());
  if (!shape || shape->type->isVarArg()) {
    return;
  }
  site.setTailCallKind(CallInst::TCK_None);
  IRBuilder<> builder(&site);
  Value* offset = builder.CreateSub(builder.CreatePtrToInt(site.getCalledOperand(), builder.getInt64Ty()),
                                    builder.getInt64(CHERI_JNI_FIRST_CAPABILITY_STUB));
  Value* number = builder.CreateUDiv(offset, builder.getInt64(CHERI_JNI_UPCALL_STUB_SIZE));
  Instruction* if_stub = nullptr;
  Instruction* otherwise = nullptr;
  SplitBlockAndInsertIfThenElse(builder.CreateICmpULT(number, builder.getInt64(CHERI_JNI_UPCALL_STUBS)), &site,
                                &if_stub, &otherwise, MDBuilder(site.getContext()).createUnlikelyBranchWeights());
  BasicBlock* after = site.getParent();
  site.moveBefore(otherwise);
  SmallVector<Value*> arguments{number};
  append_range(arguments, site.args());
  CallInst* upcall = IRBuilder<>(if_stub).CreateCall(thunks.upcall(*shape), arguments);
  upcall->setDebugLoc(site.getDebugLoc());
  if (!site.getType()->isVoidTy()) {
    PHINode* result = PHINode::Create(site.getType(), 2, "", after->begin());
    site.replaceAllUsesWith(result);
    result->addIncoming(&site, site.getParent());
    result->addIncoming(upcall, upcall->getParent());
  }
}

// Defines an array of pairs of pointers that the C code has declared.
void define_table(Module& module, StringRef name, std::vector<Constant*> pointers) {
  PointerType* pointer = PointerType::get(module.getContext(), 0);
  pointers.insert(pointers.end(), 2, ConstantPointerNull::get(pointer));
  Constant* contents = ConstantArray::get(ArrayType::get(pointer, pointers.size()), pointers);
  auto* table = new GlobalVariable(module, contents->getType(), true, GlobalValue::InternalLinkage, contents);
  GlobalVariable* declared = module.getNamedGlobal(name);
  table->takeName(declared);
  declared->replaceAllUsesWith(table);
  declared->eraseFromParent();
}

}  // namespace

void add_foreign_interface(Module& module, const std::vector<std::string>& symbols) {
  std::vector<Constant*> rows;
  for (const std::string& name : symbols) {
    if (GlobalValue* symbol = module.getNamedValue(name)) {
      rows.push_back(IRBuilder<>(module.getContext()).CreateGlobalString(name, "", 0, &module));
      rows.push_back(symbol->getAliaseeObject());
    }
  }
  define_table(module, "__cheri_jni_symbols", std::exchange(rows, {}));

  std::vector<Function*> callees;
  for (Function& function : module) {
    if (function.hasAddressTaken() && (!function.isDeclaration() || is_builtin(function.getName()))) {
      callees.push_back(&function);
    }
  }
  Thunks thunks(module);
  for (Function* function : definitions(module)) {
    for (CallInst* site : all_of_kind<CallInst>(*function)) {
      if (site->isIndirectCall()) {
        allow_upcall(*site, thunks);
      }
    }
  }
  for (Function* callee : callees) {
    if (const auto shape = Shape::of(callee->getFunctionType(), callee->getAttributes(), module.getDataLayout())) {
      rows.insert(rows.end(), {callee, thunks.downcall(*shape)});
    }
  }
  define_table(module, "__cheri_jni_callees", rows);
}

}  // namespace cheri_jni::compiler
