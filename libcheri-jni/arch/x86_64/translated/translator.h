// Turns guest code into code that the verifier will accept. A mistake here can break the guest, but not free it.
#pragma once

#include <cstdint>
#include <vector>

#include "libcheri-jni/arch/x86_64/translated/assembler.h"
#include "libcheri-jni/arch/x86_64/translated/block.h"
#include "libcheri-jni/arch/x86_64/translated/operands.h"
#include "libcheri-jni/arch/x86_64/translated/trace.h"

namespace cheri_jni::translator {

class Translator {
 public:
  // The block lasts until the next call.
  const Block& translate(const Request& request);

 private:
  struct Label {
    std::uint16_t offset;
    std::uint8_t preloaded;  // What branches from below must have in r10, or kNoRegister.
  };

  struct ForwardBranch {
    std::uint16_t displacement;
    std::uint16_t step;
    bool is_short;
  };

  // Code at the end of the block that sets r10 and goes to a gate.
  struct Departure {
    std::uint16_t displacement;
    std::uint64_t address;
    Exit exit;
    bool has_rcx_at_home = false;
  };

  // In translator.cc: the block, and its branches.
  void write_block();
  void translate_steps();
  void start_step(std::size_t index);
  void translate_step(std::size_t index);
  void finish_block();
  std::uint16_t branch_opcode(std::uint8_t kind);
  void align_branch(std::uint8_t kind);
  void aim(std::uint16_t displacement, std::int64_t offset);
  void to_gate(std::uint8_t kind, Exit exit);
  void to_guest(std::uint8_t kind, std::uint64_t address);
  void leave(std::uint64_t address, Exit exit);
  void branch(const Step& step, std::size_t index);
  void count(std::uint64_t guest_address, std::uint64_t counter);
  void call(const Step& step);
  void indirect_branch(const Step& step);
  void return_to_caller(const Step& step, bool is_jump);
  void push_return_address(const Step& step, std::uint8_t holder);
  void probe(std::uint8_t name);
  void look_up(bool is_call);
  std::uint16_t check_target(std::uint64_t address, bool check_all_bits);
  void check_return(const Step& step);
  void check_bytes(std::size_t first);

  // In rewriting.cc: all other instructions.
  void rewrite(const Instruction& instruction);
  void plain(const Instruction& instruction);
  bool change_stack(const Instruction& instruction);
  bool use_home(const Instruction& instruction);
  void load_address(const Instruction& instruction);
  void push_or_pop_memory(const Instruction& instruction);
  void leave_frame(const Instruction& instruction);
  void string(const Instruction& instruction);
  void bit_test(const Instruction& instruction);

  const Request* request_ = nullptr;
  Assembler out_;
  Block block_;
  Trace trace_;
  Operands operands_{out_, block_, trace_};
  std::vector<Label> labels_;
  std::vector<ForwardBranch> forward_branches_;
  std::vector<Departure> departures_;
  std::size_t checked_steps_ = 0;
  std::size_t short_steps_ = 0;
  bool has_overreached_ = false;
};

}  // namespace cheri_jni::translator
