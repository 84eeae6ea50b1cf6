// A process sandbox's thread, as the host sees it while the thread waits.
#pragma once

#include "libcheri-jni/binary/process/session.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni::binary::process {

// Memory in the region is copied directly. The sandbox's thread copies the rest, through its channel: so the JVM needs
// no right to trace the process.
class ProcessGuest final : public Guest {
 public:
  // `host` is null for requests that must not call it.
  ProcessGuest(Session& session, Channel& channel, Host* host) : session_(session), channel_(channel), host_(host) {}

  // Before the turn passes to the library's code, which may make a system call at once.
  void prepare_for_library() {
    if (session_.buffers().has_any()) {
      session_.buffers().sync_to_guest();
    }
    if (session_.region()->java_view().has_lost_file()) [[unlikely]] {
      throw Fault(Reason::kBusError, "Java has read beyond the end of a file that the library has mapped");
    }
    channel_.takes_approvals.store(true, std::memory_order_relaxed);
  }

  // The sandbox's next message. Meanwhile activates shadow copies for it, and answers the supervisor's requests.
  Message receive(const Deadline& deadline = std::nullopt);

  // For a request that runs no library code, and so has a deadline.
  Message ask(cheri_jni_message kind, const Words& words);

  // As in RunningInstance.
  bool deactivate(Range pages, bool is_forced);

  void read(GuestPointer from, std::span<std::byte> to) override;
  void write(GuestPointer to, std::span<const std::byte> from) override;
  std::optional<std::string> read_string(GuestPointer from, std::size_t limit) override;

  SharedMemory lend_copy(const LoanTerms& terms) override;
  std::optional<SharedMemory> lend_on_demand(const LoanTerms& terms, const MakePager& make_pager) override;
  SharedMemory share(GuestPointer pointer, std::size_t size) override;

  // Another process cannot be given the JVM's pages.
  std::optional<Word> reserve_in_place() override { return std::nullopt; }
  void place(Word /*pointer*/, std::byte* /*address*/, const LoanTerms& /*terms*/) override {}
  void withdraw(Word /*pointer*/) noexcept override {}

 private:
  // A range that is not empty, if it is in the pool, or all its pages have `state`.
  [[nodiscard]] std::optional<SharedBytes> find(GuestPointer address, std::size_t size,
                                                cheri_jni_page_state state) const;
  void copy_piece(cheri_jni_message direction, Word address, std::size_t size);
  void activate(const Message& request);
  std::shared_ptr<Loan> lend(const LoanTerms& terms);

  Session& session_;
  Channel& channel_;
  Host* const host_;
};

}  // namespace cheri_jni::binary::process
