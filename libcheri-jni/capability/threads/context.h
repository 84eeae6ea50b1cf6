// A thread table and a data stack.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "libcheri-jni/capability/memory/memory.h"
#include "libcheri-jni/capability/memory/slots.h"
#include "libcheri-jni/capability/threads/call_state.h"
#include "libcheri-jni/capability/threads/loan_slots.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni::capability {

// A context serves one instance for as long as that instance is active on its thread, nested calls included. Another
// instance gets a deeper one, so it cannot name the first's locals or loans. Between owners, no slot allows anything.
// Only its own thread uses it, except where a method says otherwise.
class Context {
 public:
  explicit Context(LoanSlots& loan_slots) : loan_slots_(loan_slots) {}

  // From any thread.
  [[nodiscard]] Context* deeper_or_null() const { return deeper_.load(std::memory_order_acquire); }
  [[nodiscard]] bool serves(const StopFlags& instance) const { return owner.load() == &instance; }

  Context& deeper();

  // Before it gets an owner, whose code can read `slot_count` slots of the table. Throws Fault.
  void prepare(const abi::PointerFormat& format, std::size_t slot_count, std::size_t stack_size);

  // After it has lost its owner.
  [[nodiscard]] bool is_untidy() const { return placed_ != 0 || needs_tidying_; }
  void tidy() noexcept;

  // Gives its memory back.
  void release() noexcept;

  // Ends every local and loan, however half-written their slots are.
  void wipe() noexcept;

  // From any thread. Null before `prepare`.
  [[nodiscard]] abi::Slot* table() const { return table_.load(std::memory_order_relaxed); }

  // For a pointer into a thread's table.
  [[nodiscard]] Capability capability_of(Word pointer) const {
    return read_slot({table(), abi::kFewestSlots}, index_of(pointer));
  }

  // Whether it names a slot for loans, of any thread's table.
  [[nodiscard]] bool is_loan(Word pointer) const {
    return format_.slot_of(pointer) - format_.slots_per_table() - abi::kFirstLoanSlot <
           abi::kFewestSlots - abi::kFirstLoanSlot;
  }

  // Also from a thread that scans the owner.
  [[nodiscard]] std::span<std::byte> stack() const { return stack_; }

  // Keeps the data stack mapped, and from any later owner.
  [[nodiscard]] bool is_stack_shared() const { return stack_owner_.use_count() > 1; }
  std::shared_ptr<void> share_stack();

  // As in Guest.
  void place(Word pointer, std::byte* address, const LoanTerms& terms);
  void withdraw(Word pointer) noexcept;

  // A pointer to `part` of a local or in-place loan, which lasts while that does and the context has this owner.
  Word narrow(Word parent, Capability part);
  void end_narrowed_locals();

  // The locals and loans that narrowed pointers lead to. From a thread that scans the owner.
  [[nodiscard]] std::vector<Word> narrowed_roots();

  [[nodiscard]] Object describe(Word pointer) const;

  std::atomic<const StopFlags*> owner = nullptr;
  std::atomic<CallState*> innermost_call = nullptr;  // Of the owner's calls on this thread.

 private:
  struct Narrowed {
    Capability capability;  // Its base is not kept up to date.
    Word root;              // A local or a loan.
    std::uint32_t offset;   // Within the root.
  };

  void follow_root(const Narrowed& narrowed) noexcept;
  void follow_root(Word root) noexcept;
  void end_narrowed(const Narrowed& narrowed) noexcept;
  void open_loan_slot(const Capability& capability, const Object& note);
  [[nodiscard]] std::uint32_t index_of(Word pointer) const { return format_.index_of(pointer); }
  [[nodiscard]] Object& note_for(Word pointer) const;

  abi::PointerFormat format_ = abi::kPointers;  // The latest owner's.
  Region slots_;
  Region notes_;  // An Object for each loan slot.
  std::atomic<abi::Slot*> table_ = nullptr;
  std::span<std::byte> stack_;
  std::shared_ptr<void> stack_owner_;
  std::uint32_t placed_ = 0;
  std::uint32_t loan_slots_touched_ = 0;
  bool needs_tidying_ = false;
  std::vector<Narrowed> narrowed_;
  std::mutex narrowed_mutex_;  // For changes, and for other threads.
  LoanSlots& loan_slots_;      // Its thread's.
  std::atomic<Context*> deeper_ = nullptr;
};

}  // namespace cheri_jni::capability
