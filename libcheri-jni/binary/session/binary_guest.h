// A binary sandbox's thread, as the host sees it while the thread waits.
#pragma once

#include "libcheri-jni/binary/session/binary_session.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni::binary {

// Memory in the region is copied directly. The guest's runtime copies the rest, through the thread's channel.
class BinaryGuest : public Guest {
 public:
  explicit BinaryGuest(BinarySession& session) : session_(session) {}

  // As CHERI_JNI_EXPOSE_HEAP and CHERI_JNI_DEACTIVATE.
  Word expose_heap();
  bool deactivate(Range pages, bool is_forced);

  void read(GuestPointer from, std::span<std::byte> to) override;
  void write(GuestPointer to, std::span<const std::byte> from) override;
  std::optional<std::string> read_string(GuestPointer from, std::size_t limit) override;

  SharedMemory lend_copy(const LoanTerms& terms) override;
  std::optional<SharedMemory> lend_on_demand(const LoanTerms& terms, const MakePager& make_pager) override;
  SharedMemory share(GuestPointer pointer, std::size_t size) override { return share_more(pointer, size, nullptr); }
  SharedMemory share_more(GuestPointer pointer, std::size_t size, const void* kept) override;

  // The guest cannot reach the pages of Java's heap.
  std::optional<Word> reserve_in_place() override { return std::nullopt; }
  void place(Word /*pointer*/, std::byte* /*address*/, const LoanTerms& /*terms*/) override {}
  void withdraw(Word /*pointer*/) noexcept override {}

 private:
  // For a request that runs no library code, and so has a deadline. Gives the first word of the answer.
  virtual GuestInteger<Word> request(cheri_jni_message kind, const Words& words) = 0;
  virtual SharedBytes buffer() = 0;
  [[nodiscard]] virtual bool is_on_other_core() const { return false; }

  // A range that is not empty, if it is in the pool, or all its pages have `state`.
  [[nodiscard]] std::optional<SharedBytes> find(GuestPointer address, std::size_t size,
                                                cheri_jni_page_state state) const;
  std::shared_ptr<Loan> lend(const LoanTerms& terms, SlotUse use);
  void copy_piece(cheri_jni_message direction, Word address, std::size_t size);

  BinarySession& session_;
};

}  // namespace cheri_jni::binary
