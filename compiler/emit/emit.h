// From checked code to a .sandbox file. Like the verifier, and unlike the passes before it, this is trusted.
#pragma once

#include "compiler/ir/llvm.h"
#include "compiler/ir/program.h"
#include "libcheri-jni/abi/sandbox_file.h"

namespace llvm {
class TargetLibraryInfoImpl;
class TargetMachine;
namespace object {
class ObjectFile;
}
}  // namespace llvm

namespace cheri_jni::compiler {

// A .sandbox file's sections, while they are being filled.
class Image {
 public:
  std::string& section(abi::SectionKind kind) { return sections_[kind]; }

  template <typename Row>
  void append(abi::SectionKind kind, const Row& row) {
    section(kind).append(reinterpret_cast<const char*>(&row), sizeof row);
  }

  // Its offset in the strings section.
  std::uint32_t intern(StringRef text);

  void set_data_size(std::uint64_t size) { data_size_ = size; }
  [[nodiscard]] std::string serialize(unsigned processor_level) const;

 private:
  std::map<abi::SectionKind, std::string> sections_ = {{abi::SectionKind::kStrings, std::string(1, '\0')}};
  StringMap<std::uint32_t> strings_ = {{"", 0}};
  std::uint64_t data_size_ = 0;
};

// frames.cc: expands the primitives for locals, and checks the native stack.
void expand_frame(Function& function, bool reports_locals);

// expand.cc: expands the other primitives, except kGlobal.
void expand_primitives(Module& module);

// globals.cc: moves these variables out of the module and into the image, and expands kGlobal.
void lay_out_globals(Program& program, std::vector<GlobalVariable*> globals, Image& image);
inline constexpr StringLiteral kConstantsSection = ".sandbox_constants";

// loop_tuning.cc: the back end's first step, which unrolls and strength-reduces the loops that gain by it.
void tune_loops(Module& module, TargetMachine& machine, const TargetLibraryInfoImpl& library);

// machine_code.cc: returns a linked ELF file, in which each function's name starts with kSymbolPrefix.
std::unique_ptr<TargetMachine> make_target_machine();
std::string generate_machine_code(Program& program);
inline constexpr StringLiteral kSymbolPrefix = "sandbox.";

// source_map.cc: what a fault's stack trace needs. Fails if a frame is too large for abi::kStackRedZone.
void describe_frames(const object::ObjectFile& linked, Image& image);
void describe_lines(const object::ObjectFile& linked, Image& image);

// image.cc: verifies the code, then does all of the above. Whatever `program` holds, the result is safe to load.
std::string emit(Program& program);

}  // namespace cheri_jni::compiler
