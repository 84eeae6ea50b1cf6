#include "compiler/ir/files.h"

#include <llvm/Support/CommandLine.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>
#include <llvm/Support/Signals.h>

namespace cheri_jni::compiler {

std::unique_ptr<MemoryBuffer> read_file(const std::string& path) {
  return value_or_fail(errorOrToExpected(MemoryBuffer::getFile(path)), "cannot read " + path);
}

void write_file(const std::string& path, StringRef contents) {
  Error error = writeToOutput(path, [&](raw_ostream& stream) {
    stream << contents;
    return Error::success();
  });
  if (error) {
    fail("cannot write " + toString(std::move(error)));
  }
}

TemporaryFile::TemporaryFile(StringRef contents) {
  SmallString<128> path;
  int descriptor = -1;
  if (const std::error_code error = sys::fs::createTemporaryFile("cheri-jni", "", descriptor, path)) {
    fail("cannot create a temporary file: " + error.message());
  }
  path_ = path.str();
  sys::RemoveFileOnSignal(path_);
  raw_fd_ostream(descriptor, /*shouldClose=*/true) << contents;
}

TemporaryFile::~TemporaryFile() {
  std::ignore = sys::fs::remove(path_);
  sys::DontRemoveFileOnSignal(path_);
}

int run_llvm_tool(StringRef name, ArrayRef<std::string> arguments) {
  const std::string program = (CHERI_JNI_LLVM_BIN "/" + name).str();
  SmallVector<StringRef> words = {program};
  append_range(words, arguments);
  std::string problem;
  const int status = sys::ExecuteAndWait(program, words, std::nullopt, {}, 0, 0, &problem);
  if (status < 0) {
    fail("cannot run " + program + ": " + problem + ". It comes with clang-19 or lld-19.");
  }
  return status;
}

void set_llvm_option(StringRef name, StringRef value) {
  cl::Option* option = cl::getRegisteredOptions().lookup(name);
  if (option == nullptr || option->addOccurrence(0, name, value)) {
    fail("this LLVM lacks the option " + name);
  }
}

}  // namespace cheri_jni::compiler
