#include "compiler/ir/editing.h"
#include "compiler/ir/primitives.h"
#include "compiler/lower/lower.h"

namespace cheri_jni::compiler {

void resolve_aliases(Module& module) {
  // An alias stays, unused, if it is exported.
  for (GlobalAlias& alias : module.aliases()) {
    alias.replaceAllUsesWith(alias.getAliasee());
  }
}

void resolve_declarations(Module& module) {
  for (const StringRef name : {"llvm.used", "llvm.compiler.used", "llvm.global.annotations"}) {
    if (GlobalVariable* list = module.getGlobalVariable(name)) {
      list->eraseFromParent();
    }
  }
  std::vector<std::string> problems;
  for (GlobalObject& global : make_early_inc_range(module.global_objects())) {
    global.removeDeadConstantUsers();
    const auto* function = dyn_cast<Function>(&global);
    if (!global.isDeclaration() || primitive_of(&global) != Primitive::kNone ||
        (function != nullptr && function->getIntrinsicID() != Intrinsic::not_intrinsic)) {
      continue;
    }
    if (!global.use_empty() && !global.hasExternalWeakLinkage()) {
      problems.push_back(place_of(global) + ": undefined reference to \"" + global.getName().str() + "\"");
    }
    global.replaceAllUsesWith(Constant::getNullValue(global.getType()));
    global.eraseFromParent();
  }
  if (!problems.empty()) {
    fail(
        join(problems, "\n") +
        "\nA capability sandbox holds only the sources that you give and its own C library, which cannot start threads "
        "or programs or load code. For more, build an ordinary shared library and run that in a process sandbox.");
  }
}

}  // namespace cheri_jni::compiler
