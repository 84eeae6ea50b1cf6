#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/prepare/prepare.h"

namespace cheri_jni::compiler {
namespace {

bool has_address_space(const Value* value) {
  return value->getType()->isPtrOrPtrVectorTy() && value->getType()->getPointerAddressSpace() != 0;
}

}  // namespace

void refuse_unsupported_declarations(Module& module) {
  if (!StringRef(module.getModuleInlineAsm()).trim().empty()) {
    refuse(module.getSourceFileName(), "assembly");
  }
  for (const GlobalValue& global : module.global_values()) {
    const std::string name = "\"" + global.getName().str() + "\"";
    if (global.getName().starts_with(kReservedPrefix)) {
      refuse(place_of(global), "the reserved name " + name);
    }
    if (isa<GlobalIFunc>(global)) {
      refuse(place_of(*cast<GlobalIFunc>(global).getResolverFunction()), "the ifunc " + name);
    }
    if (global.hasSection() && global.getSection() != "llvm.metadata") {
      refuse(place_of(global), name + " in a section of its own");
    }
    if (global.getAddressSpace() != 0) {
      refuse(place_of(global), name + " in another address space");
    }
  }
  for (Function& function : module) {
    if (function.hasPersonalityFn()) {
      refuse(place_of(function), "code that unwinds exceptions (-fexceptions)");
    }
    for (const Instruction& instruction : instructions(function)) {
      if (has_address_space(&instruction) || any_of(instruction.operand_values(), has_address_space)) {
        refuse(place_of(instruction), "a pointer into another address space");
      }
    }
  }
}

}  // namespace cheri_jni::compiler
