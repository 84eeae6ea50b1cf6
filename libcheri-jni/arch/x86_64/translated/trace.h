// Chooses the guest instructions that make one block: a run of them in their own order, through branches and calls.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "libcheri-jni/arch/x86_64/translated/block.h"
#include "libcheri-jni/arch/x86_64/translated/instruction.h"

namespace cheri_jni::translator {

struct Step : Instruction {
  static constexpr std::uint16_t kOutside = UINT16_MAX;

  std::uint16_t goes_to;   // The index of the step that a branch names.
  std::uint16_t loop_end;  // The index of the last step that branches back to this one.
  bool is_label;
};

class Trace {
 public:
  // No step at all if the first instruction cannot be read.
  void choose(const Request& request);

  [[nodiscard]] std::span<const Step> steps() const { return steps_; }

  // Whether the code at `address` may read the arithmetic flags before it has replaced them.
  bool needs_flags(std::uint64_t address);

 private:
  bool decode(std::uint64_t address, Instruction& instruction);
  void read_steps();
  void find_labels();

  const Request* request_ = nullptr;
  Decoder decoder_;
  std::vector<Step> steps_;
  std::array<std::uint8_t, 256> buffer_;
  std::span<const std::uint8_t> buffered_;
  std::uint64_t buffered_address_ = 0;
};

}  // namespace cheri_jni::translator
