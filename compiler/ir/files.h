// Files, and the LLVM programs and options that the compiler uses.
#pragma once

#include <llvm/Support/MemoryBuffer.h>

#include "compiler/ir/editing.h"

namespace cheri_jni::compiler {

std::unique_ptr<MemoryBuffer> read_file(const std::string& path);

// A reader sees the old file or the whole new one.
void write_file(const std::string& path, StringRef contents);

class TemporaryFile {
 public:
  explicit TemporaryFile(StringRef contents = "");
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// Returns its exit status.
int run_llvm_tool(StringRef name, ArrayRef<std::string> arguments);

// For what LLVM lets a program choose only through its command line.
void set_llvm_option(StringRef name, StringRef value);

template <typename T>
T value_or_fail(Expected<T> result, const Twine& subject) {
  if (!result) {
    fail(subject + ": " + toString(result.takeError()));
  }
  return std::move(*result);
}

}  // namespace cheri_jni::compiler
