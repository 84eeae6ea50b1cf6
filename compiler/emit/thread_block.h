// Reaching the thread block and the slot tables from compiled code.
#pragma once

#include <cstddef>

#include "compiler/ir/llvm.h"
#include "libcheri-jni/abi/thread_block.h"

namespace cheri_jni::compiler {

// A builder for trusted code, which uses real addresses freely.
class ThreadBuilder : public IRBuilder<> {
 public:
  explicit ThreadBuilder(Instruction* point) : IRBuilder<>(point) {}

  // `field` is an offset in abi::ThreadBlock.
  Value* constant_field(Type* type, std::size_t field);
  Value* read_field(std::size_t field);
  void write_field(std::size_t field, Value* word);
  CallInst* call_field(std::size_t field, Type* result, ArrayRef<Value*> arguments);

  PointerType* address_type();
  Value* offset(Value* address, std::uint64_t bytes) { return CreatePtrAdd(address, getInt64(bytes)); }

  void copy_bytes(Value* destination, Value* source, Value* size, bool may_overlap);
  void fill_bytes(Value* destination, Value* byte, Value* size);

 private:
  Value* field_address(std::size_t field);
};

}  // namespace cheri_jni::compiler
