#include <llvm/Object/ELFObjectFile.h>

#include "compiler/emit/emit.h"
#include "compiler/ir/files.h"
#include "compiler/verifier/epochs.h"
#include "compiler/verifier/verifier.h"
#include "libcheri-jni/abi/arguments.h"

namespace cheri_jni::compiler {
namespace {

constexpr std::uint64_t kPageSize = 4096;
constexpr std::uint64_t kSectionPadding = 8;

// Empty if the host cannot call it.
std::string signature_of(const Function& function) {
  // The host reads all of eax, in which a narrower result would leave part of whatever was there.
  if (function.getReturnType()->isIntegerTy() && function.getReturnType()->getIntegerBitWidth() < 32) {
    return "";
  }
  std::string signature;
  for (const Type* type : function.getFunctionType()->subtypes()) {
    if (type->isVoidTy()) {
      signature += abi::kVoid;
    } else if (type->isPointerTy() || type->isIntegerTy(64)) {
      signature += abi::kLong;
    } else if (type->isIntegerTy() && type->getIntegerBitWidth() <= 32) {
      signature += abi::kInteger;
    } else if (type->isFloatTy() || type->isDoubleTy()) {
      signature += type->isFloatTy() ? abi::kFloat : abi::kDouble;
    } else {
      return "";
    }
  }
  return signature;
}

void describe_entries(const Program& program, const object::ObjectFile& linked, Image& image) {
  StringMap<std::uint64_t> addresses;
  for (const object::SymbolRef& symbol : linked.symbols()) {
    const StringRef name = value_or_fail(symbol.getName(), "a symbol");
    if (name.starts_with(kSymbolPrefix) &&
        !addresses.try_emplace(name, value_or_fail(symbol.getAddress(), name)).second) {
      fail("two functions are named " + name + ", which is a bug in cheri-jni");
    }
  }
  for (const Entry& entry : program.entries) {
    const std::string signature = signature_of(*entry.function);
    if (signature.empty() && entry.flags != 0) {
      refuse(place_of(*entry.function),
             "\"" + entry.name + "\" as an export: it takes or returns more than numbers and pointers");
    }
    if (!signature.empty()) {
      image.append(abi::SectionKind::kFunctions,
                   abi::Function{.pointer = entry.pointer,
                                 .name = image.intern(entry.name),
                                 .signature = image.intern(signature),
                                 .code_offset = static_cast<std::uint32_t>(addresses.at(entry.function->getName())),
                                 .flags = entry.flags});
    }
  }
}

void copy_loaded_sections(const object::ObjectFile& linked, Image& image) {
  for (const object::ELFSectionRef section : linked.sections()) {
    const StringRef name = value_or_fail(section.getName(), "a section");
    if (name == ".text" && section.getAddress() == 0) {
      image.section(abi::SectionKind::kCode) = value_or_fail(section.getContents(), name);
    } else if (name == ".rodata" &&
               section.getAddress() == alignTo(image.section(abi::SectionKind::kCode).size(), kPageSize)) {
      image.section(abi::SectionKind::kConstants) = value_or_fail(section.getContents(), name);
    } else if ((section.getFlags() & ELF::SHF_ALLOC) != 0 && section.getSize() != 0 && name != ".eh_frame") {
      fail("the code needs the section " + name + ", which is a bug in cheri-jni");
    }
  }
}

bool has_full_debug_information(const Module& module) {
  return any_of(module.debug_compile_units(),
                [](const DICompileUnit* unit) { return unit->getEmissionKind() == DICompileUnit::FullDebug; });
}

// Frames make the only host calls that the verifier did not see, so it must have allowed for each.
void expand_frames(Module& module) {
  const bool reports_locals = narrows(module);
  const SlotChanges verified(module);
  for (Function* function : definitions(module)) {
    expand_frame(*function, reports_locals);
  }
  if (!verified.includes(SlotChanges(module))) {
    fail("the code calls its host where the verifier took it not to, which is a bug in cheri-jni");
  }
}

// Removes the tables of callees, and whatever else the expanded code no longer mentions.
void remove_unused_variables(Program& program, std::vector<GlobalVariable*>& globals) {
  erase_if(globals, [&](GlobalVariable* global) {
    global->removeDeadConstantUsers();
    const bool is_unused = global->use_empty() && !is_contained(program.exports, global->getName());
    if (is_unused) {
      global->eraseFromParent();
    }
    return is_unused;
  });
}

}  // namespace

std::uint32_t Image::intern(StringRef text) {
  std::string& strings = section(abi::SectionKind::kStrings);
  const auto [found, is_new] = strings_.try_emplace(text, strings.size());
  if (is_new) {
    strings.append(text).push_back('\0');
  }
  return found->second;
}

std::string Image::serialize(unsigned processor_level) const {
  std::string file(sizeof(abi::Header) + sections_.size() * sizeof(abi::Section), '\0');
  std::size_t row = sizeof(abi::Header);
  for (const auto& [kind, contents] : sections_) {
    file.resize(alignTo(file.size(), kSectionPadding));
    const abi::Section section{.kind = kind,
                               .reserved = 0,
                               .offset = file.size(),
                               .size = contents.size(),
                               .memory_size = kind == abi::SectionKind::kData ? data_size_ : contents.size()};
    std::memcpy(&file[row], &section, sizeof section);
    row += sizeof section;
    file += contents;
  }
  abi::Header header{.magic = {},
                     .version = abi::kFormatVersion,
                     .section_count = static_cast<std::uint32_t>(sections_.size()),
                     .file_size = file.size(),
                     .checksum = abi::checksum(std::as_bytes(std::span(file)).subspan(sizeof(abi::Header))),
                     .processor_level = processor_level,
                     .reserved = 0};
  std::memcpy(header.magic, abi::kMagic, sizeof header.magic);
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

std::string emit(Program& program) {
  Module& module = *program.module;
  verify(module);
  std::vector<GlobalVariable*> globals;
  append_range(globals, make_pointer_range(module.globals()));
  expand_frames(module);
  expand_primitives(module);
  remove_unused_variables(program, globals);

  Image image;
  image.section(abi::SectionKind::kData).clear();  // Present even if it is all zeros, to give its size.
  lay_out_globals(program, std::move(globals), image);
  const std::string elf = generate_machine_code(program);
  const auto linked =
      value_or_fail(object::ObjectFile::createELFObjectFile({elf, "the linked code"}), "the linked code");
  copy_loaded_sections(*linked, image);
  describe_entries(program, *linked, image);
  describe_frames(*linked, image);
  describe_lines(*linked, image);
  image.section(abi::SectionKind::kOwnStrings) = program.own_strings;
  if (has_full_debug_information(module)) {
    image.section(abi::SectionKind::kDebug) = elf;
  }
  return image.serialize(program.processor_level);
}

}  // namespace cheri_jni::compiler
