// One call into a capability sandbox. The chain of these on a thread is the paper's trusted stack.
#pragma once

#include <exception>

#include "libcheri-jni/capability/gates.h"
#include "libcheri-jni/capability/instance.h"
#include "libcheri-jni/capability/stack_trace.h"
#include "libcheri-jni/capability/thread.h"
#include "libcheri-jni/guest.h"
#include "libcheri-jni/support/fence.h"

namespace cheri_jni::capability {

// Where and why a signal stopped a call for good.
struct Interruption {
  Registers registers;
  bool is_bus_error;
};

// Lives on the native stack, above the sandbox's frames, or is a thread's fast path. No pointer in a sandbox names
// either.
class Activation final : public Guest, public Gate {
 public:
  Activation(CapabilityInstance& instance, Host& host)
      : Gate{&instance.attention()},
        instance_(instance),
        host_(host),
        thread_(Thread::current()),
        outer_(thread_.innermost_call()) {}
  Activation(const Activation&) = delete;
  Activation& operator=(const Activation&) = delete;

  static Activation& of(Gate& gate) { return static_cast<Activation&>(gate); }

  abi::Result run(EntryPoint function, const abi::Arguments& arguments);

  // In fast_path.cc.
  void become_fast_path();
  void finish_on_fast_path();

  [[nodiscard]] CapabilityInstance& instance() const { return instance_; }
  [[nodiscard]] Gate* outer_in_context() const { return outer_in_context_; }
  void set_interruption(const Interruption& interruption) { interruption_ = interruption; }

  // For the gates. Each says whether the sandbox may go on; if not, `run` throws.
  bool on_host_call(const ExitFrame& frame) noexcept;
  bool on_trap(const ExitFrame& frame) noexcept;
  bool on_attention(const ExitFrame* frame) noexcept;
  bool on_interrupt() noexcept;

  // In guest_memory.cc.
  void read(GuestPointer from, std::span<std::byte> to) override;
  void write(GuestPointer to, std::span<const std::byte> from) override;
  std::optional<std::string> read_string(GuestPointer from, std::size_t limit) override;
  SharedMemory lend_copy(const LoanTerms& terms) override;
  Word lend_fixed(std::byte* address, const LoanTerms& terms, std::shared_ptr<void> keep_alive) override;
  std::optional<Word> reserve_in_place() override;
  void place(Word pointer, std::byte* address, const LoanTerms& terms) override;
  void withdraw(Word pointer) noexcept override;
  SharedMemory share(GuestPointer pointer, std::size_t size) override;

  // In operations.cc. Null if no object can be that big.
  Word allocate(Word size, Kind kind, bool zeroed);

 private:
  void enter();
  void leave() noexcept;

  // Once the sandbox has returned, or been abandoned.
  void conclude() {
    if (instance_.has_ended()) [[unlikely]] {
      end_and_throw();
    }
    host_.end(*this);
  }

  // Once the call can no longer be found. Either a scan that begins now does not find it, or we see the scan and stay
  // until it has done with us.
  void settle() noexcept {
    light_fence();
    if (*attention != 0 || outer_ != nullptr || context_->is_untidy() || thread_.is_awaited) [[unlikely]] {
      leave_slowly();
    }
  }

  void claim(Context& context, std::uintptr_t stack);
  void claim_prepared(Context& context, std::uintptr_t stack);
  void enter_slowly(std::uintptr_t stack);
  void leave_slowly() noexcept;
  [[noreturn]] void end_and_throw();
  void nest(std::uintptr_t stack);
  void unnest() noexcept;
  void reclaim_if_awaited() noexcept {
    if (thread_.is_awaited.load(std::memory_order_relaxed)) [[unlikely]] {
      reclaim_for_all();
    }
  }
  void reclaim_for_all() noexcept;
  void record_failure(const Registers& registers) noexcept;
  void record_failure_at(const ExitFrame& frame) noexcept;

  // In guest_memory.cc.
  [[nodiscard]] Capability capability_of(Word pointer) const {
    return read_slot((is_thread_pointer(pointer) ? context_->table() : instance_.table())[index_of(pointer)]);
  }
  std::byte* locate(Word pointer, std::size_t size, abi::Permission permission);
  std::shared_ptr<void> pin(Word pointer);

  // In diagnosis.cc.
  [[nodiscard]] Object describe(Word pointer) const;
  [[nodiscard]] bool is_another_threads(Word pointer) const;
  [[nodiscard]] Fault access_fault(Word pointer, Word size, abi::Permission permission) const;
  [[noreturn]] Word refuse_free(const char* function, Word pointer) const;
  [[nodiscard]] Fault trap_fault(abi::Trap trap, const HostArguments& words) const;

  // In operations.cc.
  Word serve(Word operation, const HostArguments& words);
  Word serve_rare(Word operation, const HostArguments& words);
  Word reallocate(Word pointer, Word size);
  Word copy_thread_local(Word initial_value, Word size);
  Word narrow(Word pointer, Word length, Word permissions);
  Word property(Word pointer, Word which);
  Word system_call(Word number, GuestPointer words);
  Word environment(GuestPointer buffer, Word size);
  [[noreturn]] void abort(GuestPointer message);

  CapabilityInstance& instance_;
  Host& host_;
  Thread& thread_;
  Gate* const outer_;  // The call that this one is nested in, of any instance.
  Gate* outer_in_context_ = nullptr;
  Context* context_ = nullptr;
  std::exception_ptr failure_;

  // Left unset until they are needed, as every call would pay for them.
  abi::ThreadBlock outer_block_;
  Interruption interruption_;
};

}  // namespace cheri_jni::capability
