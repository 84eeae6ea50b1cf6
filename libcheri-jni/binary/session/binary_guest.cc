#include "libcheri-jni/binary/session/binary_guest.h"

#include <sys/mman.h>

#include <algorithm>

#include "libcheri-jni/binary/session/crash_report.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {

Word BinaryGuest::expose_heap() { return request(CHERI_JNI_EXPOSE_HEAP, {}).unchecked(); }

bool BinaryGuest::deactivate(Range pages, bool is_forced) {
  return request(CHERI_JNI_DEACTIVATE, {pages.begin, pages.size(), Word{is_forced}}) != 0;
}

std::optional<SharedBytes> BinaryGuest::find(GuestPointer address, std::size_t size, cheri_jni_page_state state) const {
  const SharedRegion& region = *session_.region();
  if (region.lasting()->is_in_pool(address.unchecked(), size)) {
    return SharedBytes(reinterpret_cast<std::byte*>(address.unchecked()), size);
  }
  return (region.states(address, size).all & state) != 0 ? region.find(address, size) : std::nullopt;
}

// Has the sandbox copy between its own memory and the channel's buffer.
void BinaryGuest::copy_piece(cheri_jni_message direction, Word address, std::size_t size) {
  if (const GuestInteger<Word> copied = request(direction, {address, size}); copied != size) {
    throw explain_access(GuestPointer(address + copied.unchecked()), direction == CHERI_JNI_WRITE, *session_.region(),
                         session_.loans(), Reason::kOutOfBounds);
  }
}

void BinaryGuest::read(GuestPointer from, std::span<std::byte> to) {
  if (const auto direct = to.empty() ? std::nullopt : find(from, to.size(), CHERI_JNI_PAGE_READABLE)) {
    direct->copy_to(to);
    return;
  }
  for (std::size_t done = 0; done < to.size(); done += CHERI_JNI_BUFFER_SIZE) {
    const auto piece = to.subspan(done, std::min<std::size_t>(to.size() - done, CHERI_JNI_BUFFER_SIZE));
    copy_piece(CHERI_JNI_READ, from.unchecked() + done, piece.size());
    buffer().copy_to(piece);
  }
}

void BinaryGuest::write(GuestPointer to, std::span<const std::byte> from) {
  if (const auto direct = from.empty() ? std::nullopt : find(to, from.size(), CHERI_JNI_PAGE_WRITABLE)) {
    direct->copy_from(from);
    return;
  }
  for (std::size_t done = 0; done < from.size(); done += CHERI_JNI_BUFFER_SIZE) {
    const auto piece = from.subspan(done, std::min<std::size_t>(from.size() - done, CHERI_JNI_BUFFER_SIZE));
    buffer().copy_from(piece);
    copy_piece(CHERI_JNI_WRITE, to.unchecked() + done, piece.size());
  }
}

// No piece crosses a page, as the next one need not be there.
std::optional<std::string> BinaryGuest::read_string(GuestPointer from, std::size_t limit) {
  std::string result;
  for (std::size_t piece = 128; result.size() <= limit; piece = CHERI_JNI_PAGE) {
    const std::size_t done = result.size();
    const Word address = from.unchecked() + done;
    result.resize(done + std::min<std::size_t>(piece, CHERI_JNI_PAGE - address % CHERI_JNI_PAGE));
    read(GuestPointer(address), std::as_writable_bytes(std::span(result).subspan(done)));
    if (const std::size_t end = result.find('\0', done); end != std::string::npos) {
      result.resize(end);
      return end <= limit ? std::optional(std::move(result)) : std::nullopt;
    }
  }
  return std::nullopt;
}

std::shared_ptr<Loan> BinaryGuest::lend(const LoanTerms& terms, SlotUse use) {
  return session_.loans().lend(terms, use, [this](std::size_t size, unsigned protection, bool guarded) {
    return GuestPointer(request(CHERI_JNI_MAP_LOAN, {size, protection, Word{guarded}}).unchecked());
  });
}

// A slot holds nothing but what this sandbox has had before, so it needs no clearing.
SharedMemory BinaryGuest::lend_copy(const LoanTerms& terms) {
  const std::shared_ptr<Loan> loan = lend(terms, terms.writable ? SlotUse::kWriting : SlotUse::kReading);
  return {loan->pointer(), loan->bytes(), terms.writable, loan, is_on_other_core(), loan.get()};
}

std::optional<SharedMemory> BinaryGuest::lend_on_demand(const LoanTerms& terms, const MakePager& make_pager) {
  if (!session_.paged_loans().is_worthwhile(terms.size)) {
    return std::nullopt;
  }
  const std::shared_ptr<Loan> loan = lend(terms, SlotUse::kPaging);
  session_.paged_loans().add(loan, make_pager(), [this](Word begin, Word end) {
    if (begin < end) {
      deactivate({begin, end}, true);
    }
  });
  return SharedMemory{loan->shadow_pointer(), loan->bytes(), terms.writable, loan, is_on_other_core()};
}

// Whatever the sandbox claims, the result lies within the region, which `keep_alive` keeps mapped.
SharedMemory BinaryGuest::share_more(GuestPointer pointer, std::size_t size, const void* kept) {
  const std::shared_ptr<SharedRegion>& region = session_.region();
  const Word address = pointer.unchecked();
  if (size == 0) {
    return {address, {}, true, region};
  }
  // Libraries make such a buffer only to find its fields, so it fails when it is used.
  if (address == reinterpret_cast<Word>(MAP_FAILED)) {
    return {address, SharedBytes(region->java_view().nowhere()).first(std::min<std::size_t>(size, INT32_MAX)), true,
            region};
  }
  if (region->lasting()->is_in_pool(address, size)) {
    return {address,
            {reinterpret_cast<std::byte*>(address), size},
            true,
            region->lasting().get() == kept ? nullptr : region->lasting()};
  }
  SharedRegion::States states = region->states(pointer, size);
  if ((states.any & CHERI_JNI_PAGE_LOAN) != 0 || cheri_jni_is_shadow(address)) {
    throw Fault(Reason::kPermission, text("the memory at ", hexadecimal(address), " is on loan, and cannot be shared"));
  }
  GuestPointer visible = pointer;
  if ((states.all & (CHERI_JNI_PAGE_READABLE | CHERI_JNI_PAGE_SHOWN)) == 0) {
    visible = GuestPointer(request(CHERI_JNI_EXPOSE, {address, size}).unchecked());
    states = region->states(pointer, size);
  }
  const std::optional<SharedBytes> bytes = region->export_to_java(visible, size);
  if (!bytes) {
    for (const Word end : {address, address + size - 1}) {
      std::byte probe{};
      read(GuestPointer(end), {&probe, 1});
    }
    throw Fault(Reason::kPermission, text("the ", size, " bytes at ", hexadecimal(address),
                                          " cannot be shared: they are not all mapped, are data of the C library's, "
                                          "or map a device or one file too many"));
  }
  const bool is_writable = (states.all & (CHERI_JNI_PAGE_WRITABLE | CHERI_JNI_PAGE_SHOWN_WRITABLE)) != 0;
  return {address, *bytes, is_writable, region.get() == kept ? nullptr : region};
}

}  // namespace cheri_jni::binary
