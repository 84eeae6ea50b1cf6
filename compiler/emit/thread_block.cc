#include "compiler/emit/thread_block.h"

#include "compiler/ir/primitives.h"

namespace cheri_jni::compiler {
namespace {

constexpr unsigned kGsAddressSpace = 256;

// Up to here, a few vector moves beat a call.
bool is_short(const Value* size) {
  constexpr std::uint64_t kLongestInline = 128;
  return isa<ConstantInt>(size) && cast<ConstantInt>(size)->getZExtValue() <= kLongestInline;
}

}  // namespace

Value* ThreadBuilder::field_address(std::size_t field) {
  return CreateIntToPtr(getInt64(field), getPtrTy(kGsAddressSpace));
}

PointerType* ThreadBuilder::address_type() { return getPtrTy(kRealAddressSpace); }

Value* ThreadBuilder::constant_field(Type* type, std::size_t field) {
  LoadInst* load = CreateLoad(type, field_address(field));
  load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(getContext(), {}));
  return load;
}

// Volatile, as the host may look at the block from a signal handler.
Value* ThreadBuilder::read_field(std::size_t field) { return CreateLoad(getInt64Ty(), field_address(field), true); }
void ThreadBuilder::write_field(std::size_t field, Value* word) { CreateStore(word, field_address(field), true); }

CallInst* ThreadBuilder::call_field(std::size_t field, Type* result, ArrayRef<Value*> arguments) {
  const auto types = to_vector(map_range(arguments, [](Value* value) { return value->getType(); }));
  return CreateCall(FunctionType::get(result, types, false), CreateLoad(getPtrTy(), field_address(field)), arguments);
}

void ThreadBuilder::copy_bytes(Value* destination, Value* source, Value* size, bool may_overlap) {
  if (is_short(size) && !may_overlap) {
    CreateMemCpyInline(destination, Align(), source, Align(), size);
  } else {
    call_field(offsetof(abi::ThreadBlock, move_memory), getVoidTy(), {destination, source, size});
  }
}

void ThreadBuilder::fill_bytes(Value* destination, Value* byte, Value* size) {
  if (is_short(size)) {
    CreateMemSetInline(destination, Align(), byte, size);
  } else {
    call_field(offsetof(abi::ThreadBlock, set_memory), getVoidTy(),
               {destination, CreateZExt(byte, getInt32Ty()), size});
  }
}

}  // namespace cheri_jni::compiler
