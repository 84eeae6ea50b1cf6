// The cold side of a check, which tells the host what the program tried.
#pragma once

#include "compiler/checks/sites.h"

namespace cheri_jni::compiler {

// One comparison, which stands for some accesses that differ only in their constants.
struct Check {
  enum class Tests : std::uint8_t { kStart, kFirstByte, kEnd, kBoth };

  Instruction* before;
  Value* passes;
  Tests tests;
  abi::Permission permission;  // Whose length it compares with. It implies those of the sites.
  SmallVector<const Site*, 2> sites;
};

// Adds the branch, and a trap that describes an access that really is out of bounds.
void branch_to_report(const Check& check);

}  // namespace cheri_jni::compiler
