// How the host reads and writes a sandbox's memory during a call, and lends its own.
#pragma once

#include "libcheri-jni/capability/address_space.h"
#include "libcheri-jni/capability/threads/thread.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni::capability {

class CapabilityGuest final : public Guest {
 public:
  CapabilityGuest(CapabilityInstance& instance, Thread& calling_thread, std::atomic<Word>& in_flight)
      : space{instance}, thread(calling_thread), in_flight_(in_flight) {}

  void read(GuestPointer from, std::span<std::byte> to) override;
  void write(GuestPointer to, std::span<const std::byte> from) override;
  std::optional<std::string> read_string(GuestPointer from, std::size_t limit) override;
  SharedMemory lend_copy(const LoanTerms& terms) override;
  Word lend_fixed(std::byte* address, const LoanTerms& terms, const std::shared_ptr<void>& keep_alive) override;
  std::optional<Word> reserve_in_place() override;
  void place(Word pointer, std::byte* address, const LoanTerms& terms) override;
  void withdraw(Word pointer) noexcept override;
  SharedMemory share(GuestPointer pointer, std::size_t size) override;

  // The same check as compiled code makes. Throws Fault. The address may be stale at once, so outside this class it is
  // only ever compared.
  [[nodiscard]] std::byte* locate(Word pointer, std::size_t size, abi::Permission permission) const;

  AddressSpace space;
  Thread& thread;

 private:
  std::shared_ptr<void> pin(Word pointer) const;

  std::atomic<Word>& in_flight_;  // Where a scan finds a new loan that the sandbox has not been given yet.
};

}  // namespace cheri_jni::capability
