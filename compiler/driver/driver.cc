#include "compiler/driver/driver.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Program.h>

#include "compiler/driver/linker.h"
#include "compiler/driver/pipeline.h"
#include "compiler/emit/emit.h"
#include "compiler/ir/files.h"

namespace cheri_jni::compiler {
namespace {

constexpr StringLiteral kHelp = R"(Usage: cheri-jni cc [OPTION...] FILE...

Compiles C for a capability sandbox, in which every access to memory is checked.

  cheri-jni cc -O2 sum.c -o sum.sandbox

Files are C sources, objects from `cheri-jni cc -c`, and archives of those. It takes cc's usual options, such as -c, -E,
-o, -I, -D, -O2, -g, -MD, -L and -l, and finds jni.h through JAVA_HOME, else the JDK on PATH.

The result exports Java_*, JNI_OnLoad and JNI_OnUnload. If it has a main function, `cheri-jni run` can run it.

  -save-temps   also write OUTPUT.ll, the checked code as the verifier sees it
)";

// lib/cheri-jni, where this program is.
std::string installation() { return sys::path::parent_path(sys::fs::getMainExecutable(nullptr, nullptr)).str(); }

// Empty if there is no JDK, which only matters to sources that include jni.h.
std::string jni_include_directory() {
  SmallVector<std::string> homes;
  if (const char* home = std::getenv("JAVA_HOME")) {
    homes.emplace_back(home);
  }
  const char* path = std::getenv("PATH");
  for (const StringRef directory : split(path != nullptr ? path : "", ':')) {
    for (const StringRef program : {"javac", "java"}) {
      if (SmallString<128> real; !sys::fs::real_path(directory + "/" + program, real)) {
        homes.emplace_back(sys::path::parent_path(sys::path::parent_path(real)));
      }
    }
  }
  const auto* found = find_if(homes, [](const std::string& home) { return sys::fs::exists(home + "/include/jni.h"); });
  return found != homes.end() ? *found + "/include" : "";
}

// Runs clang with the sandbox's headers and the user's options, which come first so that they cannot undo ours.
int run_clang(const CommandLine& line, ArrayRef<Input> sources, std::vector<std::string> action) {
  std::vector<std::string> arguments = {std::string("--target=") + kTriple,
                                        "-nostdlibinc",
                                        "-D__CHERI_JNI__=1",
                                        "-fvisibility=protected",  // So that the linker can tell which are marked.
                                        "-idirafter",
                                        installation() + "/include",
                                        "-idirafter",
                                        installation() + "/sysroot/include"};
  if (const std::string jni = jni_include_directory(); !jni.empty()) {
    append_range(arguments, ArrayRef<std::string>{"-idirafter", jni, "-idirafter", jni + "/linux"});
  }
  append_range(arguments, line.clang_options);
  append_range(arguments, ArrayRef<std::string>{"-Qunused-arguments", "-U_FORTIFY_SOURCE", "-fno-exceptions",
                                                "-fno-stack-protector"});
  if (!line.has_debug_option) {
    arguments.emplace_back("-gline-tables-only");
  }
  for (const Input& source : sources) {
    append_range(arguments,
                 ArrayRef<std::string>{"-x", source.language.empty() ? "none" : source.language, source.name});
  }
  append_range(arguments, action);
  return run_llvm_tool("clang", arguments);
}

// An object file is bitcode that has been neither optimised nor checked: both need the whole program.
int compile(const CommandLine& line, const Input& source, const std::string& output) {
  return run_clang(line, source,
                   {line.goal == CommandLine::Goal::kAssembly ? "-S" : "-c", "-emit-llvm", "-Xclang",
                    "-disable-llvm-passes", "-o", output});
}

int compile_each(const CommandLine& line, ArrayRef<Input> sources) {
  if (sources.empty() || (sources.size() > 1 && !line.output.empty())) {
    fail(sources.empty() ? "there are no C sources to compile" : "-o names one file, but there are several sources");
  }
  int status = 0;
  for (const Input& source : sources) {
    const std::string usual =
        sys::path::stem(source.name).str() + (line.goal == CommandLine::Goal::kObject ? ".o" : ".s");
    status = std::max(status, compile(line, source, line.output.empty() ? usual : line.output));
  }
  return status;
}

// Empty for a library that is part of the sandbox's C library.
std::string find_library(const CommandLine& line, const std::string& name) {
  for (const std::string& directory : line.library_directories) {
    std::string path = (directory + "/" + (name.starts_with(':') ? name.substr(1) : "lib" + name + ".a"));
    if (sys::fs::exists(path)) {
      return path;
    }
  }
  if (!is_contained({"atomic", "c", "dl", "gcc", "m", "pthread", "rt"}, name)) {
    fail("cannot find lib" + name + ".a for -l" + name +
         ". A capability sandbox links only archives built with cheri-jni cc: name its directory with -L.");
  }
  return "";
}

int link(const CommandLine& line) {
  LLVMContext context;
  Linking linking(context);
  for (const Input& input : line.inputs) {
    if (input.kind == Input::Kind::kSource) {
      const TemporaryFile object;
      if (const int status = compile(line, input, object.path())) {
        return status;
      }
      linking.add_file(object.path(), false);
    } else if (const std::string path =
                   input.kind == Input::Kind::kLibrary ? find_library(line, input.name) : input.name;
               !path.empty()) {
      linking.add_file(path, input.is_whole_archive);
    }
  }
  Program program = linking.finish(installation() + "/sysroot/lib", line);
  if (program.exports.empty() && !line.is_shared) {
    fail("there is nothing to call: no main or other external function is defined");
  }
  const std::string output = line.output.empty() ? "a.out" : line.output;
  optimize(program);
  add_checks(program);
  if (line.saves_temporaries) {
    std::string listing;
    raw_string_ostream(listing) << *program.module;
    write_file(output + ".ll", listing);
  }
  write_file(output, emit(program));
  return 0;
}

}  // namespace

int run_driver(const CommandLine& line) {
  const SmallVector<Input> sources(
      make_filter_range(line.inputs, [](const Input& input) { return input.kind == Input::Kind::kSource; }));
  switch (line.goal) {
    case CommandLine::Goal::kHelp:
      outs() << kHelp;
      return 0;
    case CommandLine::Goal::kObject:
    case CommandLine::Goal::kAssembly:
      return compile_each(line, sources);
    case CommandLine::Goal::kLink:
      if (!line.inputs.empty()) {
        return link(line);
      }
      break;
    case CommandLine::Goal::kClangAlone:
      break;
  }
  if (is_contained(line.clang_options, "--version")) {
    (outs() << "cheri-jni " CHERI_JNI_VERSION "\n").flush();
  }
  return run_clang(line, sources,
                   line.output.empty() ? std::vector<std::string>{} : std::vector<std::string>{"-o", line.output});
}

}  // namespace cheri_jni::compiler
