// Reading and validating a .sandbox file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "libcheri-jni/abi/pointer.h"
#include "libcheri-jni/abi/sandbox_file.h"

namespace cheri_jni::capability {

// Once parsed, every offset and index in it is in range, and every table that should be sorted is.
struct SandboxFile {
  // Throws SetupError with the cause.
  static SandboxFile parse(std::span<const std::byte> bytes);

  [[nodiscard]] const char* string_at(std::uint32_t offset) const { return &strings[offset]; }

  abi::PointerFormat pointers = abi::kPointers;
  std::uint32_t processor_level = abi::kBaselineLevel;
  std::vector<std::byte> code;
  std::vector<std::byte> constants;
  std::vector<std::byte> data;
  std::uint64_t data_size = 0;  // With the zeros that follow `data`.
  std::vector<abi::Global> globals;
  std::vector<abi::Function> functions;
  std::vector<char> strings;
  std::vector<char> own_strings;
  std::vector<abi::UnwindRow> unwind;
  std::vector<abi::LineRow> lines;
  std::vector<abi::Location> locations;
  std::vector<std::byte> debug;  // Only a debugger reads it.
};

// Throws SetupError with the cause.
std::vector<std::byte> read_file(const std::string& path);

}  // namespace cheri_jni::capability
