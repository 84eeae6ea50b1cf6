// Why a program cannot be built.
#pragma once

#include <stdexcept>

namespace cheri_jni::compiler {

// The message starts with the place, as "file.c:12: ", if there is one.
class CompileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace cheri_jni::compiler
