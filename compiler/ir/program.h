// A whole program on its way to a .sandbox file.
#pragma once

#include "compiler/ir/llvm.h"

namespace cheri_jni::compiler {

// A function that the host may call.
struct Entry {
  std::string name;
  Function* function;
  std::uint64_t pointer;
  std::uint32_t flags;  // Of abi::Function.
};

inline constexpr const char* kTriple = "x86_64-pc-linux-gnu";
inline constexpr const char* kDataLayout =
    "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128";

// The name of the functions that convert between a caller's idea of a function and the function.
inline constexpr StringLiteral kAdapterName = "call_adapter";

struct Program {
  std::unique_ptr<Module> module;
  std::vector<std::string> exports;  // Functions and variables.
  std::string own_strings;           // For abi::SectionKind::kOwnStrings.
  bool can_long_jump = false;
  std::vector<Entry> entries;
  unsigned processor_level = 1;
};

}  // namespace cheri_jni::compiler
