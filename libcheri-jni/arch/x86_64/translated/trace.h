// Chooses the guest instructions that make one block: the path that takes each jump, and only those branches that
// have been counted as mostly taken.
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

  std::uint16_t goes_to = kOutside;   // The index of the step that a branch names.
  std::uint16_t loop_end = kOutside;  // The index of the last step that branches back to this one.
  bool is_label = false;
};

class Trace {
 public:
  // The last step does not fall through. It may be a jump of length 0, which the guest does not have. There is no step
  // if the first instruction cannot be read.
  void choose(const Request& request);

  [[nodiscard]] std::span<const Step> steps() const { return steps_; }

  // Whether the code at `address` may read the arithmetic flags before it has replaced them.
  bool needs_flags(std::uint64_t address);

 private:
  // A copy of some of the guest's code.
  struct Buffer {
    std::array<std::uint8_t, 192> bytes;
    std::span<const std::uint8_t> read;
    std::uint64_t address = 0;

    [[nodiscard]] bool holds(std::uint64_t instruction) const {
      return instruction >= address && instruction + kLongestInstruction <= address + read.size();
    }
  };

  bool decode(std::uint64_t address, Instruction& instruction, Buffer& to_fill);
  void read_steps();
  void skip_linkage_table(Step& call);
  void end_with_jump(std::uint64_t address);
  [[nodiscard]] std::uint16_t index_of(std::uint64_t address) const;
  void find_labels();

  const Request* request_ = nullptr;
  Decoder decoder_;
  std::vector<Step> steps_;
  std::vector<std::uint16_t> runs_;  // The index of the first step, and of each that a jump led to.
  Buffer path_;
  Buffer aside_;  // For looking elsewhere.
};

}  // namespace cheri_jni::translator
