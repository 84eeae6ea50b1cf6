#include "compiler/driver/linker.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Object/Archive.h>
#include <llvm/Object/IRSymtab.h>
#include <llvm/TargetParser/Triple.h>

#include "compiler/driver/pipeline.h"
#include "compiler/ir/files.h"
#include "compiler/prepare/prepare.h"

namespace cheri_jni::compiler {
namespace {

constexpr StringLiteral kJniTables[] = {"cheri_jni_environment", "cheri_jni_virtual_machine"};
constexpr StringLiteral kStartFunction = "cheri_jni_start";
constexpr StringLiteral kForeignEntries[] = {
    "cheri_jni_foreign_call",   "cheri_jni_foreign_find", "cheri_jni_foreign_int_3",
    "cheri_jni_foreign_int_6",  "cheri_jni_foreign_lend", "cheri_jni_foreign_long_3",
    "cheri_jni_foreign_long_6", "cheri_jni_foreign_show", "cheri_jni_foreign_stubs"};

// What a shared library would export. Nothing if that has no function, or if the module is a program.
std::vector<std::string> visible_symbols(const Module& module) {
  std::vector<std::string> names;
  bool has_function = false;
  for (const GlobalValue& global : module.global_values()) {
    if (!global.isDeclarationForLinker() && !global.hasLocalLinkage() && !global.hasAppendingLinkage() &&
        !global.hasHiddenVisibility() && !global.isThreadLocal()) {
      names.push_back(global.getName().str());
      has_function |= global.getValueType()->isFunctionTy();
    }
  }
  const Function* start = module.getFunction("main");
  return has_function && (start == nullptr || start->isDeclaration()) ? names : std::vector<std::string>();
}

bool is_jni_entry(const GlobalValue& global) {
  return global.getValueType()->isFunctionTy() &&
         (global.getName().starts_with("Java_") || is_contained({"JNI_OnLoad", "JNI_OnUnload"}, global.getName()));
}

void require_bitcode(const std::string& name, MemoryBufferRef contents) {
  if (!isBitcode(contents.getBuffer().bytes_begin(), contents.getBuffer().bytes_end())) {
    fail(name +
         " is neither an object from `cheri-jni cc -c` nor an archive of them. Rebuild it from its C source, or "
         "run an ordinary shared library in a process sandbox.");
  }
}

void collect_strings(const Constant* constant, std::string& strings) {
  if (const auto* data = dyn_cast<ConstantDataArray>(constant); data != nullptr && data->isString()) {
    strings.append(data->getAsString().rtrim('\0')).push_back('\0');
  } else if (isa<ConstantAggregate>(constant)) {
    for (const Value* part : constant->operand_values()) {
      collect_strings(cast<Constant>(part), strings);
    }
  }
}

// Warnings, such as that two objects were built for different DWARF versions, mean nothing to a sandbox.
void note_problem(const DiagnosticInfo* diagnostic, void* problem) {
  if (diagnostic->getSeverity() == DS_Error) {
    raw_string_ostream stream(*static_cast<std::string*>(problem));
    DiagnosticPrinterRawOStream printer(stream);
    diagnostic->print(printer);
  }
}

}  // namespace

Linking::Linking(LLVMContext& context) : module_(std::make_unique<Module>("the program", context)), linker_(*module_) {
  context.setDiagnosticHandlerCallBack(note_problem, &problem_);
  module_->setTargetTriple(kTriple);
  module_->setDataLayout(kDataLayout);
}

MemoryBufferRef Linking::keep(const std::string& path) { return *files_.emplace_back(read_file(path)); }

void Linking::add_file(const std::string& path, bool is_whole_archive) {
  const MemoryBufferRef contents = keep(path);
  if (!contents.getBuffer().starts_with(object::ArchiveMagic)) {
    link({path, contents}, false);
  } else if (is_whole_archive) {
    for (const Member& member : members_of(path, contents)) {
      link(member, false);
    }
  } else {
    index(own_archives_, members_of(path, contents));
  }
}

std::vector<Linking::Member> Linking::members_of(const std::string& path, MemoryBufferRef archive) {
  std::vector<Member> members;
  Error error = Error::success();
  const std::unique_ptr<object::Archive> opened = value_or_fail(object::Archive::create(archive), path);
  for (const object::Archive::Child& child : opened->children(error)) {
    const MemoryBufferRef contents = value_or_fail(child.getMemoryBufferRef(), path);
    members.push_back({path + "(" + contents.getBufferIdentifier().str() + ")", contents});
  }
  if (error) {
    fail(path + ": " + toString(std::move(error)));
  }
  return members;
}

// The archive's own index is not used: `ar` writes none for bitcode unless it has LLVM's plug-in.
void Linking::index(Index& index, const std::vector<Member>& members) {
  for (const Member& member : members) {
    require_bitcode(member.name, member.bitcode);
    const irsymtab::FileContents table = value_or_fail(
        irsymtab::readBitcode(value_or_fail(getBitcodeFileContents(member.bitcode), member.name)), member.name);
    const auto shared = std::make_shared<std::optional<Member>>(member);
    for (const irsymtab::Reader::SymbolRef& symbol : table.TheReader.symbols()) {
      if (symbol.isGlobal() && !symbol.isUndefined()) {
        index.try_emplace(symbol.getIRName(), shared);
      }
    }
  }
}

void Linking::link(const Member& member, bool is_library) {
  require_bitcode(member.name, member.bitcode);
  std::unique_ptr<Module> object = value_or_fail(parseBitcodeFile(member.bitcode, module_->getContext()), member.name);
  if (const Triple triple(object->getTargetTriple());
      triple.getArch() != Triple::x86_64 || !triple.isOSLinux() || triple.isX32()) {
    fail(member.name + " was built for " + triple.str() + ", and sandboxes are for " + kTriple);
  }
  if (object->getDataLayoutStr() != kDataLayout) {
    fail(member.name + " lays data out as " + object->getDataLayoutStr() + ", and sandboxes as " + kDataLayout);
  }
  if (!is_library && verifyModule(*object)) {
    fail(member.name + " is malformed. Rebuild it from its C source.");
  }
  prepare_object(*object);
  if (is_library) {
    for (GlobalValue& global : object->global_values()) {
      // A program may replace part of the C library, and still need the rest of that member.
      const GlobalValue* own = module_->getNamedValue(global.getName());
      if (own != nullptr && !own->isDeclarationForLinker() && global.hasExternalLinkage() && !global.isDeclaration()) {
        global.setLinkage(GlobalValue::WeakAnyLinkage);
      }
    }
    for (Function* function : definitions(*object)) {
      expose_library_calls(*function);
    }
  }
  if (linker_.linkInModule(std::move(object))) {
    fail(member.name + ": " + problem_);
  }
}

void Linking::link_what_is_needed(Index& index, bool is_library) {
  for (bool grew = true; grew;) {
    std::vector<std::string> wanted;
    for (const GlobalValue& global : module_->global_values()) {
      const StringRef name = global.getName();
      if (global.isDeclarationForLinker() && !global.hasExternalWeakLinkage() && index.contains(name) &&
          !(is_library && (is_builtin(name) || is_jump_routine(name)))) {
        wanted.push_back(name.str());
      }
    }
    grew = false;
    for (const std::string& name : wanted) {
      if (const std::optional<Member> member = std::exchange(*index[name], std::nullopt)) {
        link(*member, is_library);
        grew = true;
      }
    }
  }
}

Program Linking::finish(const std::string& library_directory, const CommandLine& line) {
  link_what_is_needed(own_archives_, false);
  Program program;
  const auto export_from_library = [&](StringRef name) {
    module_->getOrInsertGlobal(name, Type::getInt8Ty(module_->getContext()));
    program.exports.push_back(name.str());
  };
  bool uses_jni = false;
  for (const GlobalValue& global : module_->global_values()) {
    if (!global.isDeclaration() && !global.hasLocalLinkage() &&
        (is_jni_entry(global) || (global.getName().starts_with("cheri_jni_") && global.hasDefaultVisibility()))) {
      program.exports.push_back(global.getName().str());
      uses_jni |= is_jni_entry(global);
    }
    if (const auto* variable = dyn_cast<GlobalVariable>(&global); variable != nullptr && variable->hasInitializer()) {
      collect_strings(variable->getInitializer(), program.own_strings);
    }
  }
  // It would only slow a JNI library down, so that has to ask.
  const bool may_be_foreign = line.exports_all || program.exports.empty() || (line.is_shared && !uses_jni);
  const std::vector<std::string> symbols = may_be_foreign ? visible_symbols(*module_) : std::vector<std::string>();

  Index library;
  for (const char* name : {"/libjni.a", "/libc.a"}) {
    index(library, members_of(library_directory + name, keep(library_directory + name)));
  }
  simplify_own_code(*module_, [&](StringRef name) { return library.contains(name) || is_builtin(name); });
  if (uses_jni || !symbols.empty()) {
    for_each(kJniTables, export_from_library);
  }
  if (!symbols.empty()) {
    for_each(kForeignEntries, export_from_library);
  }
  if (const Function* start = module_->getFunction("main");
      start != nullptr && !start->isDeclaration() && !is_contained(program.exports, kStartFunction)) {
    export_from_library(kStartFunction);
  }
  link_what_is_needed(library, true);
  for (const std::string& name : program.exports) {
    if (module_->getNamedValue(name)->isDeclaration()) {
      fail("the libraries in " + Twine(library_directory) + " lack " + name + ". Reinstall cheri-jni.");
    }
  }
  if (!symbols.empty()) {
    add_foreign_interface(*module_, symbols);
  }
  module_->getContext().setDiagnosticHandler(std::make_unique<DiagnosticHandler>());
  program.module = std::move(module_);
  return program;
}

}  // namespace cheri_jni::compiler
