#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include "compiler/emit/emit.h"
#include "compiler/ir/editing.h"
#include "compiler/ir/files.h"

namespace cheri_jni::compiler {
namespace {

// The layout of abi::SectionKind's kCode and kConstants. The compiler refuses a result in which any other section is
// loaded.
std::string linker_script() {
  return ("SECTIONS {\n"
          "  .text 0 : { *(.text .text.*) BYTE(0xCC) }\n"
          "  .rodata ALIGN(4096) : { KEEP(*(" +
          kConstantsSection +
          ")) *(.rodata .rodata.*) }\n"
          "  .eh_frame : { *(.eh_frame) }\n"
          "  /DISCARD/ : { *(.dynamic .dynsym .dynstr .hash .gnu.hash) }\n"
          "}\n")
      .str();
}

void set_code_generation_options(Program& program) {
  Module& module = *program.module;
  if (NamedMDNode* flags = module.getModuleFlagsMetadata()) {
    flags->clearOperands();
  }
  module.addModuleFlag(Module::Warning, "Debug Info Version", DEBUG_METADATA_VERSION);
  module.addModuleFlag(Module::Max, "Dwarf Version", 5);
  module.setPICLevel(PICLevel::BigPIC);
  const std::string processor =
      program.processor_level == 1 ? "x86-64" : "x86-64-v" + std::to_string(program.processor_level);
  for (Function* function : definitions(module)) {
    // Should the back end invent a call of memcpy or floor, it must fail to link and not reach a function of that name.
    function->setName(kSymbolPrefix + function->getName());
    function->setLinkage(GlobalValue::InternalLinkage);
    function->setDoesNotThrow();
    function->setUWTableKind(UWTableKind::Async);
    function->addFnAttr("target-cpu", processor);
    function->addFnAttr("tune-cpu", "generic");
    // With these, the unwind table gives the exact size of every frame.
    function->addFnAttr("no-realign-stack");
    function->addFnAttr(Attribute::NoRedZone);
    // Address zero of the thread block is a field like any other: not null, and not a pointer to the block itself, as
    // it would be in the C library's.
    function->addFnAttr("indirect-tls-seg-refs");
    function->addFnAttr(Attribute::NullPointerIsValid);
  }
}

}  // namespace

std::unique_ptr<TargetMachine> make_target_machine() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  std::string problem;
  const Target* target = TargetRegistry::lookupTarget(kTriple, problem);
  if (target == nullptr) {
    fail(problem);
  }
  TargetOptions options;
  options.TrapUnreachable = true;
  options.NoTrapAfterNoreturn = true;
  return std::unique_ptr<TargetMachine>(
      target->createTargetMachine(kTriple, "x86-64", "", options, Reloc::PIC_, CodeModel::Small));
}

std::string generate_machine_code(Program& program) {
  set_code_generation_options(program);
  SmallString<0> object;
  raw_svector_ostream stream(object);
  const std::unique_ptr<TargetMachine> machine = make_target_machine();
  TargetLibraryInfoImpl no_library{Triple(kTriple)};
  no_library.disableAllFunctions();
  legacy::PassManager passes;
  passes.add(new TargetLibraryInfoWrapperPass(no_library));
  machine->addPassesToEmitFile(passes, stream, nullptr, CodeGenFileType::ObjectFile);
  passes.run(*program.module);

  const TemporaryFile input(object);
  const TemporaryFile script(linker_script());
  const TemporaryFile output;
  // With these options, a reference to anything outside, or one that would need relocating, is an error.
  if (run_llvm_tool("ld.lld", {"-shared", "-z", "defs", "-z", "text", "--threads=1", "-T", script.path(), input.path(),
                               "-o", output.path()}) != 0) {
    fail("the code needs a routine that a capability sandbox lacks. A process sandbox can run it.");
  }
  return read_file(output.path())->getBuffer().str();
}

}  // namespace cheri_jni::compiler
