#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Object/ObjectFile.h>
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

// The back end and the linker act on metadata: `#pragma comment(lib)`, for one, names machine code to link.
void keep_only_debug_metadata(Module& module) {
  for (NamedMDNode& node : make_early_inc_range(module.named_metadata())) {
    if (node.getName() != "llvm.dbg.cu") {
      module.eraseNamedMetadata(&node);
    }
  }
  module.addModuleFlag(Module::Warning, "Debug Info Version", DEBUG_METADATA_VERSION);
  module.addModuleFlag(Module::Max, "Dwarf Version", 5);
  for (Function* function : definitions(module)) {
    DISubprogram* description = function->getSubprogram();
    function->clearMetadata();
    function->setSubprogram(description);
    function->setPartition("");
  }
}

// Entries are found by symbol, and ELF gives meanings to some characters: NUL ends a name, and @ starts a version.
// Should the back end invent a call of memcpy or floor, the prefix keeps it from a function of that name.
std::string symbol_for(const Function& function) {
  std::string name = (kSymbolPrefix + function.getName()).str();
  std::ranges::replace_if(name, [](char letter) { return !isAlnum(letter) && letter != '.'; }, '_');
  return name;
}

// Without SSE3 this changes the x87 control word for a moment, and the host may abandon the code just then.
bool truncates_long_double(const Instruction& instruction) {
  return isa<IntrinsicInst>(instruction) && instruction.getType()->isIntOrIntVectorTy() &&
         instruction.getOperand(0)->getType()->getScalarType()->isX86_FP80Ty();
}

void set_code_generation_options(Program& program) {
  Module& module = *program.module;
  keep_only_debug_metadata(module);
  module.setPICLevel(PICLevel::BigPIC);
  if (any_of(module, [](const Function& function) { return any_of(instructions(function), truncates_long_double); })) {
    program.processor_level = std::max(program.processor_level, 2U);
  }
  const std::string processor =
      program.processor_level == 1 ? "x86-64" : "x86-64-v" + std::to_string(program.processor_level);
  for (Function* function : definitions(module)) {
    function->setName(symbol_for(*function));
    function->setLinkage(GlobalValue::InternalLinkage);
    function->setDoesNotThrow();
    function->setUWTableKind(UWTableKind::Async);
    function->addFnAttr("target-cpu", processor);
    function->addFnAttr("tune-cpu", "generic");

    function->addFnAttr(Attribute::NoRedZone);  // Which a frame's stated size would leave out.
    // Address zero of the thread block is a field like any other: not null, and not a pointer to the block itself, as
    // it would be in the C library's.
    function->addFnAttr("indirect-tls-seg-refs");
    function->addFnAttr(Attribute::NullPointerIsValid);
  }
}

// So that what is linked is the verified code and nothing else, whatever the linker would find.
void require_self_contained(StringRef contents) {
  const auto file = value_or_fail(object::ObjectFile::createELFObjectFile({contents, "the code"}), "the code");
  for (const object::SymbolRef& symbol : file->symbols()) {
    if ((value_or_fail(symbol.getFlags(), "a symbol") & object::SymbolRef::SF_Undefined) != 0) {
      refuse("cheri-jni cc", "code that needs the routine " + value_or_fail(symbol.getName(), "a symbol"));
    }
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
  // For describe_frames. Arguments that were pushed would not count in a frame's size.
  options.EmitStackSizeSection = true;
  set_llvm_option("no-x86-call-frame-opt", "true");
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
  tune_loops(*program.module, *machine, no_library);
  legacy::PassManager passes;
  passes.add(new TargetLibraryInfoWrapperPass(no_library));

  machine->addPassesToEmitFile(passes, stream, nullptr, CodeGenFileType::ObjectFile);
  passes.run(*program.module);
  require_self_contained(object);

  const TemporaryFile input(object);
  const TemporaryFile script(linker_script());
  const TemporaryFile output;
  // With these options, a reference to anything outside, or one that would need relocating, is an error.
  if (run_llvm_tool("ld.lld", {"-shared", "-z", "defs", "-z", "text", "--no-dependent-libraries", "--threads=1", "-T",
                               script.path(), input.path(), "-o", output.path()}) != 0) {
    fail("ld.lld could not link the code");
  }
  return read_file(output.path())->getBuffer().str();
}

}  // namespace cheri_jni::compiler
