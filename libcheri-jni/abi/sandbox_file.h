// The .sandbox file: a Header, `section_count` Sections, then their contents. Everything is little-endian, and a
// released version never changes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace cheri_jni::abi {

inline constexpr char kMagic[8] = {'C', 'H', 'E', 'R', 'I', 'J', 'N', 'I'};
inline constexpr std::uint32_t kFormatVersion = 2;  // Version 1 differs only in its PointerFormat.

// Instruction sets beyond x86-64's baseline that the code uses. Each is one of the psABI's levels, 2 to 4.
inline constexpr std::uint32_t kBaselineLevel = 1;

struct Header {
  char magic[8];
  std::uint32_t version;
  std::uint32_t section_count;
  std::uint64_t file_size;
  std::uint64_t checksum;  // Of everything after the header.
  std::uint32_t processor_level;
  std::uint32_t reserved;  // Zero.
};

// Each kind appears at most once; one that is absent is empty. A loader skips kinds that it does not know.
enum class SectionKind : std::uint32_t {
  kCode = 1,         // Position-independent, with no relocations. Mapped at the image's start, read and execute.
  kConstants = 2,    // Mapped read-only at the first page boundary after the code. Instances share it.
  kData = 3,         // The writable globals' initial bytes; zeros follow, up to `memory_size`.
  kGlobals = 4,      // Global[]
  kFunctions = 5,    // Function[]
  kStrings = 6,      // NUL-terminated names, which other sections give by offset. Offset 0 is the empty string.
  kUnwind = 7,       // UnwindRow[], sorted
  kLines = 8,        // LineRow[], sorted
  kLocations = 9,    // Location[]
  kDebug = 10,       // The linked ELF file, for debuggers. Never loaded.
  kOwnStrings = 11,  // The NUL-terminated strings in the program's own source, without those of its C library.
};

struct Section {
  SectionKind kind;
  std::uint32_t reserved;  // Zero.
  std::uint64_t offset;
  std::uint64_t size;
  std::uint64_t memory_size;  // Equals `size`, except for kData.
};

// A global whose address escapes. Its pointer is PointerFormat::global_pointer(its index).
struct Global {
  static constexpr std::uint32_t kWritable = 1;  // In kData; otherwise in kConstants.
  static constexpr std::uint32_t kExported = 2;

  std::uint32_t name;
  std::uint32_t flags;
  std::uint32_t offset;  // Within its section.
  std::uint32_t size;
};

// A function that the host may enter: one that is exported, a constructor, or one whose address is taken and whose
// signature arguments.h can spell.
struct Function {
  static constexpr std::uint32_t kExported = 1;
  static constexpr std::uint32_t kConstructor = 2;  // Run in each new instance, in the section's order.

  std::uint64_t pointer;  // What C sees as its address; the top byte is kFunctionTag.
  std::uint32_t name;
  std::uint32_t signature;
  std::uint32_t code_offset;
  std::uint32_t flags;
};

// From `code_offset` until the next row, the frame's address is rsp (or rbp) plus `frame_offset`, and the return
// address is the word below it.
struct UnwindRow {
  std::uint32_t code_offset;
  std::uint32_t frame_offset;
  std::uint16_t from_rbp;
  std::uint16_t saved_rbp;  // How far below the frame's address the caller's rbp is; 0 if still in the register.
};

// From `code_offset` until the next row, code comes from this Location.
struct LineRow {
  std::uint32_t code_offset;
  std::uint32_t location;
};

struct Location {
  static constexpr std::uint32_t kNotInlined = 0xFFFF'FFFF;

  std::uint32_t function;
  std::uint32_t file;
  std::uint32_t line;        // 0 if unknown.
  std::uint32_t inlined_at;  // An earlier Location, or kNotInlined.
};

// FNV-1a. It detects damage, not forgery: a .sandbox file is trusted as far as whoever compiled it.
constexpr std::uint64_t checksum(std::span<const std::byte> bytes) {
  std::uint64_t hash = 0xCBF2'9CE4'8422'2325;
  for (const std::byte byte : bytes) {
    hash = (hash ^ static_cast<std::uint64_t>(byte)) * 0x100'0000'01B3;
  }
  return hash;
}

}  // namespace cheri_jni::abi
