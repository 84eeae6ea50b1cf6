#include "compiler/driver/pipeline.h"

#include <llvm/Passes/StandardInstrumentations.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/IPO/Internalize.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "compiler/arrays/direct_calls.h"
#include "compiler/checks/checks.h"
#include "compiler/emit/emit.h"
#include "compiler/ir/analyses.h"
#include "compiler/ir/files.h"
#include "compiler/lower/lower.h"
#include "compiler/prepare/prepare.h"

namespace cheri_jni::compiler {
namespace {

// Knowing these, LLVM would delete a use after free or a double free.
constexpr StringLiteral kAllocators[] = {"aligned_alloc", "calloc",   "free",   "malloc",  "memalign", "posix_memalign",
                                         "realloc",       "reallocf", "strdup", "strndup", "valloc"};

// Runs some of LLVM's passes, which may know and call only the library functions that `is_known` accepts. With no
// `machine`, they assume a processor that has no special instructions.
void run_passes(Module& module, StringRef passes, TargetMachine* machine, function_ref<bool(StringRef)> is_known) {
  TargetLibraryInfoImpl library{Triple(kTriple)};
  for (unsigned number = 0; number < NumLibFuncs; ++number) {
    if (const auto function = static_cast<LibFunc>(number); !is_known(TargetLibraryInfo(library).getName(function))) {
      library.setUnavailable(function);
    }
  }
  PassInstrumentationCallbacks callbacks;
  OptNoneInstrumentation respect_level(/*DebugLogging=*/false);
  if (machine != nullptr) {
    respect_level.registerCallbacks(callbacks);
  }
  // Its tables hold distances between objects, which mean nothing here.
  callbacks.registerShouldRunOptionalPassCallback(
      [](StringRef pass, const Any&) { return pass != "RelLookupTableConverterPass"; });
  // Inlining and unrolling reveal overruns, and these passes would delete them.
  callbacks.registerBeforeNonSkippedPassCallback([](StringRef pass, const Any& unit) {
    if (pass == "SROAPass" || pass == "InstCombinePass" || pass == "EarlyCSEPass") {
      conceal_evident_overruns(*const_cast<Function*>(any_cast<const Function*>(unit)));
    }
  });

  PipelineTuningOptions tuning;
  tuning.SLPVectorization = true;
  tuning.CallGraphProfile = false;
  Analyses analyses(machine, library, tuning, &callbacks);
  ModulePassManager manager;
  cantFail(analyses.builder.parsePassPipeline(manager, passes));
  manager.run(module, analyses.of_modules);
}

// Even at -O0: a variable in memory would cost a check at each use.
void promote_variables(Function& function) {
  std::vector<AllocaInst*> locals = all_of_kind<AllocaInst>(function);
  erase_if(locals, [](AllocaInst* local) { return !local->isStaticAlloca() || !isAllocaPromotable(local); });
  DominatorTree dominators(function);
  PromoteMemToReg(locals, dominators);
}

// A call costs more here: the callee reads slots that its caller has, and cannot see the bounds of a local. Inlining
// saves that if the callee never reaches the host, and it is worth the space in a loop.
void favor_inlining_in_loops(Module& module) {
  set_llvm_option("inlinehint-threshold", "450");
  const SlotChanges changes(module);
  for (Function* function : definitions(module)) {
    const LoopInfo loops{DominatorTree(*function)};
    for (CallInst* site : all_of_kind<CallInst>(*function)) {
      Function* callee = site->getCalledFunction();
      if (callee != nullptr && !callee->isDeclaration() && loops.getLoopFor(site->getParent()) != nullptr &&
          !changes.at(*site)) {
        callee->addFnAttr(Attribute::InlineHint);
      }
    }
  }
}

}  // namespace

void prepare_object(Module& module) {
  refuse_unsupported_declarations(module);
  for (Function* function : definitions(module)) {
    lower_computed_gotos(*function);
    drop_variadic_padding(*function);
  }
  keep_faults(module);
  // Now as well as later, or the optimiser would assume that these cannot happen.
  for (Function* function : definitions(module)) {
    trap_on_unreachable(*function);
    guard_divisions(*function);
  }
  register_destructors(module);
}

void simplify_own_code(Module& module, function_ref<bool(StringRef)> is_in_library) {
  run_passes(module, "function(lower-expect,simplifycfg,sroa,instcombine<no-verify-fixpoint>,simplifycfg)",
             make_target_machine().get(),
             [&](StringRef name) { return is_in_library(name) && !is_contained(kAllocators, name); });
  for (Function* function : definitions(module)) {
    expose_library_calls(*function);
    deny_that_variables_are_constant(*function);
  }
}

void optimize(Program& program) {
  Module& module = *program.module;
  internalizeModule(module, [&](const GlobalValue& global) { return is_contained(program.exports, global.getName()); });
  resolve_aliases(module);
  define_builtins(module);
  program.can_long_jump = lower_long_jumps(module);
  for (Function* function : definitions(module)) {
    // No routine is known by name any more, and this attribute would only prevent inlining.
    function->removeFnAttr("no-builtins");
    if (function->hasOptNone()) {
      removeUnreachableBlocks(*function);
      promote_variables(*function);
    }
  }
  // Unrolled in part, a loop becomes two, and the second's accesses are no longer linear in the counters around it.
  set_llvm_option("unroll-runtime", "false");
  favor_inlining_in_loops(module);
  // Loops become these three as intrinsics, which never call a function of the program's.
  run_passes(module, "globaldce,default<O2>", make_target_machine().get(),
             [](StringRef name) { return is_contained({"memcpy", "memmove", "memset"}, name); });
  run_passes(module, "function(scalarize-masked-mem-intrin)", nullptr, [](StringRef) { return false; });
  call_jni_directly(module);
}

void add_checks(Program& program) {
  Module& module = *program.module;
  for (Function* function : definitions(module)) {
    EliminateUnreachableBlocks(*function);
    lower_intrinsics(*function);
    expand_wide_divisions(*function);
  }
  resolve_declarations(module);
  program.processor_level = processor_level(module);
  lower_thread_locals(module);
  lower_arguments(module);
  widen_results(module);
  lower_calls(program);
  const SlotChanges changes(module);
  for (Function* function : definitions(module)) {
    version_loops(*function, changes);
    define_behavior(*function);
    lower_locals(*function);
    instrument(*function, changes);
    publish_locals_late(*function);
  }
}

}  // namespace cheri_jni::compiler
