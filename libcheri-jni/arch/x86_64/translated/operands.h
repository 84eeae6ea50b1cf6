// Finds the guest's registers and confines its addresses, for one block.
//
// The host keeps rsp, so the guest's is in r11, and r10 is for whatever an instruction needs. The guest's r10 and r11
// live in their homes. An instruction that needs more than r10 borrows registers, which go home until it is done.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "libcheri-jni/arch/x86_64/translated/assembler.h"
#include "libcheri-jni/arch/x86_64/translated/block.h"
#include "libcheri-jni/arch/x86_64/translated/trace.h"

namespace cheri_jni::translator {

constexpr std::uint16_t bit(unsigned number) { return 1U << number; }

class Operands {
 public:
  Operands(Assembler& out, Block& block, Trace& trace) : out_(out), block_(block), trace_(trace) {}

  void start_block(const Request& request);

  // From here, a signal finds the guest at `address`, or at Point::kInR10.
  void mark(std::uint64_t address);

  // Starts an instruction, and loads those of r10 and r11 that it reads.
  void begin(const Instruction& instruction);
  // Ends it, after its last chance to fault.
  void finish(const Instruction& instruction);

  [[nodiscard]] std::uint8_t host_of(std::uint8_t guest) const { return hosts_[guest]; }

  // A register for this instruction alone. A legacy one needs no REX prefix.
  std::uint8_t take(bool must_be_legacy = false);
  void borrow(std::uint8_t name);
  void give_back(std::uint16_t but = 0);
  void keep_borrowed() { borrowed_ = 0; }  // For a table branch, whose target restores rcx.
  void save_scratch();
  void forget_scratch();
  void reserve_scratch();  // r10 has a value of the translator's, and no other register is in use.

  // The guest's address in the host's registers, with its segment's base added.
  Operand address(const Instruction& instruction, const Operand& operand);
  // What to write for it in an access.
  Operand confined(const Instruction& instruction);
  Operand confined(const Instruction& instruction, const Operand& operand);
  Operand confined(std::uint64_t guest_address, Operand sum, bool must_be_legacy = false);
  Operand constant(const Instruction& instruction, std::uint64_t address);

  // Around a string instruction: rsi and rdi become host addresses, and their homes keep their upper bits.
  void split_pointers(const Instruction& instruction);
  void join_pointers(const Instruction& instruction);

  // Pushes and pops only change an offset, which is added to r11 before a branch.
  void move_stack(std::int32_t change) { stack_offset_ += change; }
  // Brings r11 and the homes up to date, with the guest at `address`.
  void settle(std::uint64_t address);
  [[nodiscard]] std::int32_t stack_offset() const { return stack_offset_; }
  void forget_stack();

  void ensure_x87(const Instruction& instruction);
  void forget_x87() { has_x87_ = false; }

  // Keeps the guest's r10 or r11 in r10 from here on.
  void preload(std::uint8_t guest);
  [[nodiscard]] bool is_loaded(std::uint8_t guest) const { return scratch_holds_ == guest; }

  // Records that other blocks may come in here, unless later code turns out to rely on earlier.
  void offer_entry(std::uint64_t address);

  [[nodiscard]] bool is_wide() const { return memory_.mask > UINT32_MAX; }
  [[nodiscard]] Operand slot(std::size_t offset) const;
  [[nodiscard]] Operand home(std::uint8_t name) const { return slot(offsetof(Slots, homes) + 8UL * name); }

 private:
  static constexpr std::uint8_t kMasked = 32;  // Added to a guest register's number in scratch_holds_.

  void hold(std::uint8_t what);
  void rely_on(std::uint32_t since);
  void mask(std::uint64_t guest_address, std::uint8_t to, std::uint8_t from);
  // Follows `mask`, and gives what to write for an access at `displacement` from that register.
  Operand in_range(std::uint64_t guest_address, std::uint8_t masked, std::int32_t displacement = 0);
  [[nodiscard]] Segment segment() const { return has_gs_ ? Segment::kGs : Segment::kNone; }

  Assembler& out_;
  Block& block_;
  Trace& trace_;
  GuestMemory memory_{};
  bool has_gs_ = false;
  std::int32_t slots_ = offset_of_slots();

  std::uint64_t marked_ = 0;
  std::array<std::uint8_t, kNoRegister + 1> hosts_{};
  std::uint16_t busy_ = 0;
  std::uint16_t borrowed_ = 0;
  std::uint16_t unsaved_ = 0;  // Those of r10 and r11 whose homes are out of date.
  std::int32_t stack_offset_ = 0;
  std::uint8_t scratch_holds_ = kNoRegister;
  std::uint32_t scratch_since_ = 0;
  bool has_x87_ = false;
  std::uint32_t x87_since_ = 0;
};

}  // namespace cheri_jni::translator
