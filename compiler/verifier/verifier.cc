#include "compiler/verifier/verifier.h"

#include <llvm/IR/Verifier.h>

#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/ir/program.h"
#include "compiler/verifier/accesses.h"
#include "compiler/verifier/allowed.h"
#include "compiler/verifier/epochs.h"
#include "compiler/verifier/facts.h"

namespace cheri_jni::compiler {
namespace {

[[noreturn]] void reject(const std::string& place, const Twine& objection, const Value& culprit) {
  std::string spelling = culprit.getName().str();
  if (isa<Instruction>(culprit)) {
    spelling.clear();
    raw_string_ostream(spelling) << culprit;
  }
  fail(place + ": the verifier found " + objection + ": " + StringRef(spelling).trim() +
       "\nThis is a bug in cheri-jni, and nothing was built. A process sandbox can run this code meanwhile.");
}

class FunctionVerifier {
 public:
  FunctionVerifier(Function& function, const SlotChanges& changes)
      : dominators_(function), epochs_(function, dominators_, changes), facts_(function, dominators_, forms_) {}

  // Null if the instruction is safe where it stands.
  const char* objection_in_context(Instruction& instruction) {
    for (const Access& access : accesses_of(instruction)) {
      if (const char* objection = objection_to_access(access)) {
        return objection;
      }
    }
    if (instruction.isIntDivRem() && !facts_.can_divide(cast<BinaryOperator>(instruction))) {
      return "an unchecked division";
    }
    if (primitive_of(&instruction) == Primitive::kFunctionAt && !selects_callee(cast<CallInst>(instruction))) {
      return "an unchecked call";
    }
    return nullptr;
  }

 private:
  const char* objection_to_access(const Access& access) {
    const Value* base = access.operand->get();
    Linear offset;
    while (const auto* step = dyn_cast<GetElementPtrInst>(base)) {
      if (!step->getSourceElementType()->isIntegerTy(8) || step->getNumIndices() != 1 ||
          !step->getOperand(1)->getType()->isIntegerTy(64)) {
        return "an access of unknown memory";
      }
      offset.add(forms_.of(step->getOperand(1)));
      base = step->getPointerOperand();
    }

    Region region{.permission = access.permission};
    const auto* field = dyn_cast<ExtractValueInst>(base);
    const auto* source = dyn_cast<CallInst>(field != nullptr ? field->getAggregateOperand() : base);
    switch (source != nullptr ? primitive_of(source) : Primitive::kNone) {
      case Primitive::kDecode:
        region.decode = source;
        if (epochs_.at(source) != epochs_.at(access.instruction())) {
          return "an access through a slot that may have changed";
        }
        break;
      case Primitive::kGlobal: {
        const auto* global = cast<GlobalVariable>(source->getArgOperand(0));
        if (global->isConstant() && implies(access.permission, abi::Permission::kStore)) {
          return "a write to a constant";
        }
        region.size = global->getDataLayout().getTypeAllocSize(global->getValueType());
        break;
      }
      case Primitive::kLocal:
        region.size = cast<ConstantInt>(source->getArgOperand(0))->getZExtValue();
        break;
      default:
        return "an access of unknown memory";
    }
    return access.size->getType()->isIntegerTy(64) && region.size <= abi::kMaximumObjectSize &&
                   facts_.in_bounds(access.instruction()->getParent(), region, offset, access.size)
               ? nullptr
               : "an access that no check covers";
  }

  // The index is within a table that nothing else uses, of functions that have exactly the call's type.
  bool selects_callee(const CallInst& selection) {
    const auto* table = dyn_cast<GlobalVariable>(selection.getArgOperand(0));
    const auto* entries = table != nullptr ? dyn_cast<ConstantArray>(table->getInitializer()) : nullptr;
    if (entries == nullptr) {
      return false;
    }
    const auto suits_calls = [&](const Value* entry) {
      const auto* function = dyn_cast<Function>(entry);
      return function != nullptr && !function->isDeclaration() && all_of(selection.users(), [&](const User* site) {
               return cast<CallInst>(site)->getFunctionType() == function->getFunctionType();
             });
    };
    return all_of(entries->operands(), suits_calls) &&
           facts_.less(selection.getParent(), forms_.of(selection.getArgOperand(1)), entries->getNumOperands());
  }

  DominatorTree dominators_;
  LinearForms forms_;
  Epochs epochs_;
  Facts facts_;
};

// Attributes are promises that the back end believes, so a function has none but hints about its speed.
bool is_plain(const Function& function) {
  const AttributeList attributes = function.getAttributes();
  const auto is_hint = [](Attribute attribute) {
    return attribute.hasAttribute(Attribute::Cold) || attribute.hasAttribute(Attribute::OptimizeForSize);
  };
  return !function.isVarArg() && function.getCallingConv() == CallingConv::C && !function.hasPersonalityFn() &&
         !function.hasPrefixData() && !function.hasPrologueData() && !function.hasGC() && !function.hasSection() &&
         is_allowed_type(function.getFunctionType()) && all_of(attributes.getFnAttrs(), is_hint) &&
         !attributes.hasRetAttrs() && none_of(function.args(), [&](const Argument& argument) {
           return attributes.hasParamAttrs(argument.getArgNo());
         });
}

}  // namespace

void verify(Module& module) {
  std::string problems;
  raw_string_ostream stream(problems);
  bool has_bad_debug_information = false;
  if (verifyModule(module, &stream, &has_bad_debug_information)) {
    fail("the verifier found malformed code, which is a bug in cheri-jni:\n" + problems);
  }
  if (!module.getModuleInlineAsm().empty() || !module.alias_empty() || !module.ifunc_empty()) {
    fail("the verifier found assembly, an alias or an ifunc, which is a bug in cheri-jni");
  }
  if (module.getDataLayoutStr() != kDataLayout) {
    fail("the verifier found another data layout, which is a bug in cheri-jni");
  }
  for (const GlobalVariable& global : module.globals()) {
    if (global.isDeclaration() || global.isThreadLocal()) {
      reject(place_of(global), "a variable outside the sandbox", global);
    }
  }
  const SlotChanges changes(module);
  for (Function* function : definitions(module)) {
    if (!is_plain(*function)) {
      reject(place_of(*function), "a function that is variadic, or has attributes or a forbidden type", *function);
    }
    for (Instruction& instruction : instructions(*function)) {
      if (const char* objection = objection_to(instruction)) {
        reject(place_of(instruction), objection, instruction);
      }
    }
    FunctionVerifier verifier(*function, changes);
    for (Instruction& instruction : instructions(*function)) {
      if (const char* objection = verifier.objection_in_context(instruction)) {
        reject(place_of(instruction), objection, instruction);
      }
    }
  }
}

}  // namespace cheri_jni::compiler
