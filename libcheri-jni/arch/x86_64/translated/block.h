// What the translator is given, and what it gives. The code cache trusts none of the latter.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "libcheri-jni/arch/x86_64/translated/branch_counts.h"
#include "libcheri-jni/arch/x86_64/translated/guest_memory.h"
#include "libcheri-jni/arch/x86_64/translated/places.h"

namespace cheri_jni::translator {

// Guest code whose blocks branch straight to each other, and are forgotten together.
struct Module {
  std::uint64_t end;
  std::uint64_t executable_end;  // Its last instruction may reach to here.
  bool is_changing;
  Places places;
  std::vector<std::uint16_t> table_entries;

  [[nodiscard]] bool holds(std::uint64_t address) const { return places.covers(address); }
};

struct Request {
  GuestMemory memory;
  bool has_gs;  // The gates put the guest's base in gs. If not, the guest is wide.
  BranchCounts& branches;
  const Module& module;
  std::uint64_t address;
  std::uint32_t origin;   // Where in the cache the block will be.
  bool is_table_entry;    // It starts by checking that r10 is `address`.
  std::uint64_t refused;  // An instruction to leave to the emulator, or 0.
};

// Where the guest's registers are from one instruction of translated code until the next Point.
struct Point {
  static constexpr std::uint64_t kInR10 = (std::uint64_t{1} << 48) - 1;
  // In at_home: each of the others is the sum of its home and of its own place, masked.
  static constexpr std::uint16_t kHomesHaveUpperBits = 1 << kRsp;

  std::uint32_t offset;
  std::int16_t stack_offset;  // From r11 to the guest's rsp.
  std::uint16_t at_home;      // One bit for each register that is not in its own place.
  std::uint64_t address : 48;
  std::uint64_t holder_of_r10 : 8;  // The register with a newer value than the home, or kNoRegister.
  std::uint64_t holder_of_r11 : 8;
};

struct Block {
  struct Place {
    std::uint64_t address;
    std::uint32_t offset;
  };

  std::span<const std::uint8_t> code;  // Empty if the first instruction cannot be read.
  std::vector<Point> points;
  std::vector<Place> entries;    // Where other blocks may come in.
  std::vector<Place> exits;      // The displacements of branches to other blocks.
  std::uint32_t next_entry = 0;  // For a table entry: the displacement of its branch for any other address.
};

}  // namespace cheri_jni::translator
