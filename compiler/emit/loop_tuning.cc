#include <llvm/Transforms/Scalar/LoopPassManager.h>
#include <llvm/Transforms/Scalar/LoopStrengthReduce.h>
#include <llvm/Transforms/Scalar/LoopUnrollPass.h>

#include "compiler/emit/emit.h"
#include "compiler/ir/analyses.h"
#include "compiler/ir/files.h"

namespace cheri_jni::compiler {
namespace {

// In a loop that has checks, LLVM would give each offset and address a counter of its own, and run out of registers.
struct ReduceUncheckedLoop : PassInfoMixin<ReduceUncheckedLoop> {
  static PreservedAnalyses run(Loop& loop, LoopAnalysisManager& analyses, LoopStandardAnalysisResults& results,
                               LPMUpdater& updater) {
    SmallVector<BasicBlock*> exits;
    loop.getExitBlocks(exits);
    const auto traps = [](const BasicBlock* block) { return isa<UnreachableInst>(block->getTerminator()); };
    const bool has_checks =
        any_of(exits, [&](const BasicBlock* exit) { return traps(exit) || any_of(successors(exit), traps); });
    return has_checks ? PreservedAnalyses::all() : LoopStrengthReducePass().run(loop, analyses, results, updater);
  }
};

}  // namespace

void tune_loops(Module& module, TargetMachine& machine, const TargetLibraryInfoImpl& library) {
  set_llvm_option("disable-lsr", "true");
  Analyses analyses(&machine, library);
  FunctionPassManager passes;
  passes.addPass(LoopUnrollPass(LoopUnrollOptions(/*OptLevel=*/2, /*OnlyWhenForced=*/true).setRuntime(true)));
  passes.addPass(createFunctionToLoopPassAdaptor(ReduceUncheckedLoop()));
  createModuleToFunctionPassAdaptor(std::move(passes)).run(module, analyses.of_modules);
}

}  // namespace cheri_jni::compiler
