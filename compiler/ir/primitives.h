// The operations that a capability processor would have and x86-64 lacks. Passes emit them as calls, the verifier
// reasons about them, and emit/ expands them afterwards. A program cannot name them.
//
// A `pointer` is the sandbox's own (abi/pointer.h), in address space 0. An `address` is a real one, in address space 1.
#pragma once

#include "compiler/ir/llvm.h"
#include "libcheri-jni/abi/thread_block.h"

namespace cheri_jni::compiler {

inline constexpr StringLiteral kReservedPrefix = "cheri.";
inline constexpr unsigned kRealAddressSpace = 1;

enum class Primitive : std::uint8_t {
  kHostCall,      // (operation, five words) -> word
  kTrap,          // (abi::Trap, three words); never returns
  kDecode,        // (pointer) -> {start, base address, a length for each permission}: its slot, as it is now
  kGlobal,        // (global variable) -> its address
  kLocal,         // (constant size) -> the address of that many zeroed bytes, which last until the function returns
  kPublish,       // (result of kLocal) -> a pointer to it
  kAllocate,      // (size) -> a pointer to a zeroed local
  kMark,          // () -> word
  kRelease,       // (word): ends what this call of the function allocated since that kMark. Any word is safe.
  kFunctionAt,    // (table of functions, index) -> a callee
  kCompareBytes,  // (address, address, size) -> as memcmp
  kFindByte,      // (address, byte, size) -> the index of the first match, or size
  kReadScratch,   // (constant index) -> word
  kWriteScratch,  // (constant index, word)
  kFreshNumber,   // () -> a word that this thread has not had before

  // These are gone by the time that the verifier runs.
  kCompareUnchecked,  // kCompareBytes, on pointers
  kFindUnchecked,     // kFindByte, on a pointer
  kReadable,          // (pointer) -> how many bytes can be loaded from there
  kConceal,           // (pointer) -> the same pointer, of which the optimiser knows nothing
  kProbe,             // (pointer, constant size, constant permission) -> whether that access would be allowed
  kProbed,            // (pointer) -> the same pointer, whose access needs no check because of earlier probes
  kNone,
};

// The fields of kDecode's result. A permission's length is at kFirstLengthField plus its number.
enum DecodeField : unsigned { kStartField, kBaseField, kFirstLengthField };

// A letter for the result, then for each parameter: void, bit, int, word, pointer, address, or kDecode's structure.
FunctionType* type_of_signature(LLVMContext& context, StringRef signature);

Function* declaration(Module& module, Primitive primitive);
Primitive primitive_of(const Value* call_or_function);

CallInst* call(IRBuilder<>& builder, Primitive primitive, ArrayRef<Value*> arguments = {});

// Missing words are zero, and pointers become words.
CallInst* call_host(IRBuilder<>& builder, std::uint64_t operation, ArrayRef<Value*> words = {});
CallInst* trap(IRBuilder<>& builder, abi::Trap reason, ArrayRef<Value*> words = {});

// Moves the builder past a check.
void trap_unless(IRBuilder<>& builder, Value* holds, abi::Trap reason, ArrayRef<Value*> words = {});

// Whether whatever has permission `held` also has `needed`. abi/pointer.h states the rule.
bool implies(abi::Permission held, abi::Permission needed);

}  // namespace cheri_jni::compiler
