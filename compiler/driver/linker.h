// Gathers objects and the archive members that they need into one module.
#pragma once

#include <llvm/Linker/Linker.h>
#include <llvm/Support/MemoryBuffer.h>

#include "compiler/driver/command_line.h"
#include "compiler/ir/program.h"

namespace cheri_jni::compiler {

class Linking {
 public:
  explicit Linking(LLVMContext& context);

  // An object, or an archive. The order of archives matters only where two define the same name.
  void add_file(const std::string& path, bool is_whole_archive);

  // Adds the JNI tables and the C library, from this directory.
  Program finish(const std::string& library_directory, const CommandLine& line);

 private:
  struct Member {
    std::string name;
    MemoryBufferRef bitcode;
  };
  using Index = StringMap<std::shared_ptr<std::optional<Member>>>;  // A member is emptied once it is linked.

  std::vector<Member> members_of(const std::string& path, MemoryBufferRef archive);
  void index(Index& index, const std::vector<Member>& members);
  MemoryBufferRef keep(const std::string& path);
  void link(const Member& member, bool is_library);
  void link_what_is_needed(Index& index, bool is_library);

  std::unique_ptr<Module> module_;
  Linker linker_;
  std::vector<std::unique_ptr<MemoryBuffer>> files_;
  Index own_archives_;
  std::string problem_;
};

}  // namespace cheri_jni::compiler
