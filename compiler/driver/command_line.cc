#include "compiler/driver/command_line.h"

#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Path.h>

#include "compiler/ir/editing.h"

namespace cheri_jni::compiler {
namespace {

// clang-format off
constexpr StringLiteral kClangOptionsWithValue[] = {
    "-D", "-I", "-MF", "-MJ", "-MQ", "-MT", "-U", "-Xclang", "-Xpreprocessor", "-idirafter", "-imacros", "-include",
    "-iquote", "-isysroot", "-isystem", "-mllvm", "-target", "--param", "--sysroot"};

// A sandbox is always one position-independent file, optimised as a whole.
constexpr StringLiteral kIgnoredOptions[] = {
    "-no-pie", "-nodefaultlibs", "-nostartfiles", "-nostdlib", "-pie", "-s", "-static",
    "-static-libgcc", "-static-pie"};
constexpr StringLiteral kIgnoredPrefixes[] = {"-flto", "-fuse-ld="};

constexpr StringLiteral kRefusedPrefixes[] = {
    "--coverage", "-fopenmp", "-fprofile-arcs", "-fprofile-generate", "-fprofile-instr-generate", "-fsanitize=", "-m16",
    "-m32", "-mx32"};
// clang-format on

class Parser {
 public:
  explicit Parser(ArrayRef<const char*> arguments) : rest_(arguments) {}

  CommandLine parse() {
    while (!rest_.empty()) {
      const StringRef argument = next("");
      if (argument.size() > 1 && argument.starts_with("-")) {
        parse_option(argument);
      } else {
        add_file(argument);
      }
    }
    return std::move(line_);
  }

 private:
  using Goal = CommandLine::Goal;

  StringRef next(const Twine& option) {
    if (rest_.empty()) {
      fail(option + " needs a value");
    }
    return std::exchange(rest_, rest_.drop_front()).front();
  }

  // For options such as -o, whose value may be attached.
  std::string value_of(StringRef option) { return (option.size() > 2 ? option.drop_front(2) : next(option)).str(); }

  void aim_for(Goal goal) { line_.goal = std::max(line_.goal, goal); }

  void parse_option(StringRef option) {
    const auto has_prefix = [&](StringRef prefix) { return option.starts_with(prefix); };
    if (option == "-c" || option == "-S") {
      aim_for(option == "-c" ? Goal::kObject : Goal::kAssembly);
    } else if (option == "--help") {
      aim_for(Goal::kHelp);
    } else if (option == "-shared") {
      line_.is_shared = true;
    } else if (option == "-rdynamic" || option == "-export-dynamic") {
      line_.exports_all = true;
    } else if (option == "-save-temps") {
      line_.saves_temporaries = true;
    } else if (has_prefix("-o")) {
      line_.output = value_of(option);
    } else if (has_prefix("-x")) {
      language_ = value_of(option);
    } else if (has_prefix("-l")) {
      line_.inputs.push_back({Input::Kind::kLibrary, value_of(option), "", is_whole_archive_});
    } else if (has_prefix("-L")) {
      line_.library_directories.push_back(value_of(option));
    } else if (has_prefix("-Wl,")) {
      for_each(split(option, ','), [&](StringRef part) { parse_linker_option(part); });
    } else if (option == "-Xlinker" || option == "-z" || option == "-u") {
      parse_linker_option(next(option));
    } else if (any_of(kRefusedPrefixes, has_prefix)) {
      refuse("cheri-jni cc", "code built with " + option);
    } else if (!is_contained(kIgnoredOptions, option) && none_of(kIgnoredPrefixes, has_prefix)) {
      pass_to_clang(option);
    }
  }

  // The others, such as -soname and --version-script, describe an ELF file.
  void parse_linker_option(StringRef option) {
    if (option.ends_with("-whole-archive")) {
      is_whole_archive_ = !option.contains("no-");
    }
  }

  void pass_to_clang(StringRef option) {
    if (is_contained({"-E", "-M", "-MM", "-fsyntax-only", "--version"}, option) || option.starts_with("-dump") ||
        option.ltrim('-').starts_with("print-")) {
      aim_for(Goal::kClangAlone);
    }
    if (is_contained({"-g", "-g0", "-g1", "-g2", "-g3"}, option) || option.starts_with("-ggdb") ||
        option.starts_with("-gdwarf")) {
      line_.has_debug_option = !option.ends_with("0");
    }
    line_.clang_options.push_back(option.str());
    if (is_contained(kClangOptionsWithValue, option)) {
      line_.clang_options.push_back(next(option).str());
    }
  }

  void add_file(StringRef path) {
    const StringRef extension = sys::path::extension(path);
    const std::string language = language_ == "none" ? "" : language_;
    if (language.empty() ? is_contained({".s", ".S", ".sx", ".asm"}, extension) : language.starts_with("assembler")) {
      refuse(path.str(), "assembly");
    }
    if (language.empty() ? is_contained({".C", ".c++", ".cc", ".cpp", ".cxx"}, extension)
                         : language.starts_with("c++")) {
      refuse(path.str(), "C++");
    }
    const bool is_source = !language.empty() || path == "-" || is_contained({".c", ".h", ".i"}, extension);
    line_.inputs.push_back(
        {is_source ? Input::Kind::kSource : Input::Kind::kObject, path.str(), language, is_whole_archive_});
  }

  ArrayRef<const char*> rest_;
  CommandLine line_;
  std::string language_;
  bool is_whole_archive_ = false;
};

}  // namespace

CommandLine parse_command_line(std::vector<const char*> arguments) {
  BumpPtrAllocator storage;
  SmallVector<const char*> expanded(arguments.begin(), arguments.end());
  if (Error error = cl::ExpansionContext(storage, cl::TokenizeGNUCommandLine).expandResponseFiles(expanded)) {
    fail(toString(std::move(error)));
  }
  return Parser(expanded).parse();
}

}  // namespace cheri_jni::compiler
