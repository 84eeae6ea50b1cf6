// What LLVM's own passes need to run.
#pragma once

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Passes/PassBuilder.h>

#include "compiler/ir/llvm.h"

namespace cheri_jni::compiler {

struct Analyses {
  Analyses(TargetMachine* machine, const TargetLibraryInfoImpl& library, const PipelineTuningOptions& tuning = {},
           PassInstrumentationCallbacks* callbacks = nullptr)
      : builder(machine, tuning, std::nullopt, callbacks) {
    of_functions.registerPass([&] { return TargetLibraryAnalysis(library); });
    builder.registerModuleAnalyses(of_modules);
    builder.registerCGSCCAnalyses(of_components);
    builder.registerFunctionAnalyses(of_functions);
    builder.registerLoopAnalyses(of_loops);
    builder.crossRegisterProxies(of_loops, of_functions, of_components, of_modules);
  }

  PassBuilder builder;
  LoopAnalysisManager of_loops;
  FunctionAnalysisManager of_functions;
  CGSCCAnalysisManager of_components;
  ModuleAnalysisManager of_modules;
};

}  // namespace cheri_jni::compiler
