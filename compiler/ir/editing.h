// Small things that many passes do.
#pragma once

#include "compiler/ir/error.h"
#include "compiler/ir/llvm.h"

namespace cheri_jni::compiler {

// "file.c:12", or the nearest that is known.
std::string place_of(const Instruction& instruction);
std::string place_of(const GlobalValue& global);

[[noreturn]] void fail(const Twine& message);

// For C that is valid but that a capability sandbox cannot run. `what` is a noun phrase.
[[noreturn]] void refuse(const std::string& place, const Twine& what);

// A list that stays usable while the caller changes the function.
template <typename Kind = Instruction>
std::vector<Kind*> all_of_kind(Function& function) {
  std::vector<Kind*> found;
  for (Instruction& instruction : instructions(function)) {
    if (auto* wanted = dyn_cast<Kind>(&instruction)) {
      found.push_back(wanted);
    }
  }
  return found;
}

// The functions that have a body, as a list that stays usable while the caller adds more.
std::vector<Function*> definitions(Module& module);

// `replacement` may be null if the instruction has no value.
void replace(Instruction* instruction, Value* replacement);

// Moves the builder past a branch that leaves if `holds` is false. Returns the end of the cold block that it leaves to.
Instruction* leave_unless(IRBuilder<>& builder, Value* holds);

// Returns from the builder's function, with zero if it has a result.
void return_zero(IRBuilder<>& builder);

// The same bits as another type, cut or padded with zeros. Null if either type is a structure or an array.
Value* convert_bits(IRBuilder<>& builder, Value* value, Type* type);

// Also removes values that only one another use, such as a loop's old counter.
void remove_dead_code(Function& function);

// Turns the constant expressions that mention `constant` into instructions, and lists its uses by instructions.
std::vector<Use*> uses_in_code(Constant& constant);

// Where to compute a value for this use: before the user, or for a phi, on the incoming edge.
Instruction* point_of(const Use& use);

}  // namespace cheri_jni::compiler
