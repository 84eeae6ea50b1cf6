#include "libcheri-jni/arch/x86_64/translated/machine.h"

#include <unistd.h>

#include <bit>
#include <csignal>

#include "libcheri-jni/arch/x86_64/translated/code_cache.h"
#include "libcheri-jni/arch/x86_64/translated/emulator.h"
#include "libcheri-jni/arch/x86_64/translated/features.h"
#include "libcheri-jni/arch/x86_64/translated/gates.h"
#include "libcheri-jni/arch/x86_64/translated/signals.h"
#include "libcheri-jni/support/fence.h"

namespace cheri_jni::translator {

constinit thread_local Slots cheri_jni_translated_slots{};

// What happens between an exit and the next entry.
class Dispatcher {
 public:
  static constexpr std::uint64_t kAlwaysSet = 0x202;

  static std::uintptr_t serve_host_call(Run& run) {
    run.registers.flags = kAlwaysSet;
    return run.host_call() ? kLookUpWithClearVectors : kGiveFalse;
  }

  [[gnu::noinline]] static std::uintptr_t serve(Run& run, Exit reason) {
    ThreadState& thread = *run.thread_state;
    Registers& registers = run.registers;
    registers.flags = (registers.flags & kLoadedFlags) | kAlwaysSet;
    switch (reason) {
      case Exit::kSystemCall:
        thread.wants_x87 = false;
        registers[kRcx] = registers.rip;
        registers[kR11] = registers.flags;
        return run.system_call() ? kLookUpWithVectors : kGiveFalse;
      case Exit::kEmulate:
        if (const std::optional<Fault> fault = emulate(run, thread.cache->memory())) {
          return run.fault(*fault) ? find_code(run, false) : kGiveFalse;
        }
        return kLookUpWithVectors;
      case Exit::kFault:
        return run.fault(explain_fault(run)) ? find_code(run, false) : kGiveFalse;
      case Exit::kChangedCode:
        thread.cache->forget_code_at(registers.rip);
        break;
      case Exit::kNeedsX87:
        thread.wants_x87 = true;
        break;
      default:
        break;
    }
    return find_code(run, reason == Exit::kMiss);
  }

 private:
  static Fault explain_fault(const Run& run) {
    const auto& [signal, code, address, was_write] = run.thread_state->fault;
    if (signal == SIGFPE || signal == SIGILL) {
      return {signal, code, run.registers.rip, false, {}};
    }
    const std::uint64_t meant = address_meant(run, run.thread_state->cache->memory(), address);
    if (code == SI_KERNEL || meant + kAddressLimit >= 2 * kAddressLimit) {
      return {SIGSEGV, SI_KERNEL, 0, false, {}};  // As for a misaligned vector, or an address that no page can have.
    }
    return {signal, code, meant, was_write, {}};
  }

  static std::uintptr_t find_code(Run& run, bool needs_table_entry) {
    ThreadState& thread = *run.thread_state;
    for (;; needs_table_entry = false) {
      const std::uint32_t attention = thread.attention.exchange(0);
      // The gates now let the thread in again, as a handler or the next Run may have them do without `find`.
      if ((attention & ThreadState::kCodeForgotten) != 0) {
        thread.cache->await_forgetting();
      }
      if (attention != 0) {
        thread.call_stack = thread.empty_call_stack;
      }
      if ((attention & ThreadState::kInterrupted) != 0) {
        if (!run.interrupted()) {
          return kGiveFalse;
        }
        continue;
      }
      const std::uint64_t address = run.registers.rip;
      if (address == thread.return_address && address != 0) {
        thread.call_stack = thread.empty_call_stack;
        return kGiveTrue;
      }
      if (const std::optional<std::uintptr_t> code = thread.cache->find(address, needs_table_entry)) {
        return *code;
      }
      if (!run.fault(explain_fetch(*thread.cache, address))) {
        return kGiveFalse;
      }
    }
  }

  // An instruction may start on a page that is executable and end on one that is not.
  static Fault explain_fetch(CodeCache& cache, std::uint64_t address) {
    const GuestMemory memory = cache.memory();
    std::uint8_t byte = 0;
    const auto is_readable = [&] { return memory.read(address, &byte, 1); };
    if (cache.is_executable(address) && is_readable()) {
      address += GuestMemory::kPage - address % GuestMemory::kPage;
    }
    return {SIGSEGV, is_readable() ? SEGV_ACCERR : SEGV_MAPERR, address, false, {}};
  }
};

std::uintptr_t cheri_jni_translated_serve(RunState* state, Exit reason) {
  Run& run = static_cast<Run&>(*state);
  run.has_left = true;
  try {
    return reason == Exit::kHostCall ? Dispatcher::serve_host_call(run) : Dispatcher::serve(run, reason);
  } catch (...) {
    if (run.escaped == nullptr) {
      throw;
    }
    *run.escaped = std::current_exception();
    return kGiveFalse;
  }
}

Machine::Machine(std::uint64_t base, std::uint64_t size, std::size_t code_capacity, bool uses_gs) {
  if (!std::has_single_bit(size) || size < kNarrowSize || base % size != 0 || base == 0) {
    throw SetupError(text("cannot translate code for ", hexadecimal(size), " bytes at ", hexadecimal(base)));
  }
  check_processor();
  prepare_fences();
  install_signal_handlers();
  cache_ = std::make_unique<CodeCache>(base, size, code_capacity, uses_gs);
}

Machine::~Machine() = default;

void Machine::set_code(std::uint64_t address, std::uint64_t size, Code code) {
  if (address < kAddressLimit && size != 0) {
    cache_->set_code(address, address + std::min(size, kAddressLimit - address), code);
  }
}

void Machine::widen() { cache_->widen(); }
void Machine::count_branches(std::uint64_t counters, std::size_t size) { cache_->count_branches(counters, size); }
void Machine::lay_out() { cache_->lay_out(); }
std::size_t Machine::code_size() const { return cache_->code_size(); }
void Machine::set_return_address(std::uint64_t address) { cache_->set_return_address(address); }
std::size_t Machine::memory_used() const { return cache_->memory_used(); }

Thread::Thread(Machine& machine) : stack_(kGuardSize + 2UL * kCallStackSize + kSignalRoom, PROT_NONE) {
  stack_.protect(kGuardSize, kCallStackSize, PROT_READ);
  stack_.protect(kGuardSize + kCallStackSize, kSignalRoom + kCallStackSize, PROT_READ | PROT_WRITE);
  empty_call_stack = stack_.address() + stack_.size() - sizeof(std::uintptr_t);
  *reinterpret_cast<std::uintptr_t*>(empty_call_stack) = address_of(cheri_jni_translated_underflow);
  call_stack = empty_call_stack;
  kernel_id = gettid();
  unblock_signals();
  machine.cache_->add(*this);
}

Thread::~Thread() { cache->remove(*this); }

void Thread::interrupt() {
  // One signal at a time, as they queue.
  if ((attention.fetch_or(kInterrupted) & kInterrupted) == 0) {
    heavy_fence();
    ask_for_attention(*this);
  }
}

bool Run::call(std::uint64_t function, const std::uint64_t* six_integers, const std::uint64_t* eight_floats,
               std::uint64_t stack) {
  return cheri_jni_translated_call(this, function, six_integers, eight_floats, stack);
}

bool Run::resume() { return cheri_jni_translated_resume(this); }

bool try_copy(void* to, const void* from, std::size_t size) { return cheri_jni_translated_copy(to, from, size); }

}  // namespace cheri_jni::translator
