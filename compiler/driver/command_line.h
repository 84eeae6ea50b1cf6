// cc's command line, sorted into what clang needs and what linking needs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cheri_jni::compiler {

struct Input {
  enum class Kind : std::uint8_t { kSource, kObject, kLibrary };

  Kind kind;
  std::string name;           // A path, or for a library, what followed -l.
  std::string language = {};  // From -x.
  bool is_whole_archive = false;
};

struct CommandLine {
  enum class Goal : std::uint8_t { kLink, kObject, kAssembly, kClangAlone, kHelp };

  Goal goal = Goal::kLink;
  std::string output;
  std::vector<Input> inputs;
  std::vector<std::string> library_directories;
  std::vector<std::string> clang_options;
  bool is_shared = false;
  bool exports_all = false;
  bool has_debug_option = false;
  bool saves_temporaries = false;
};

// Throws CompileError.
CommandLine parse_command_line(std::vector<const char*> arguments);

}  // namespace cheri_jni::compiler
